"""What runs in the user's terminal. Standard library only, so that it starts at once."""
