"""The classifier's accuracy beside that of river's adaptive random forest."""
