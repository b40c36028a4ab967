"""Data for training, and rollouts that make more of it. See docs/training.md."""
