"""What `classify` and `regress` share, and how each words its scores."""
