"""Looking after an installation. None of it needs a deck."""
