"""The members of the classifier's ensemble. `live.MEMBERS` lists those of the default."""
