"""What is done with git."""
