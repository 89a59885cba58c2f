"""What `optimize` keeps of each stream, and how it words the advice."""
