"""The classifier's accuracy beside that of stream learners and of refitted LightGBM."""
