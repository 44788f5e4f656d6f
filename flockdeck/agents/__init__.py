"""Which agents there are, how each starts, and what it is doing."""
