"""The control socket, its callers, and the deck's start-up."""
