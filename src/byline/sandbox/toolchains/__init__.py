"""Finding the user's compilers and interpreters, so that commands can use them."""
