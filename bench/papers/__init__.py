"""The two papers' experiments, each as one resumable study."""
