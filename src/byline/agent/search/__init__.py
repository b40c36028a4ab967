"""Finding what was said in past conversations, for the user and for `recall`."""
