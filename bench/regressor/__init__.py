"""The regressor beside its rivals, on plant logs and on river's streams."""
