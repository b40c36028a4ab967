"""Shopping in the user's name."""
