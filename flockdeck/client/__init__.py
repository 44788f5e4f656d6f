"""What runs in the user's terminal. Standard library only, so that it starts at once.

For the same reason, attaching a window does not import `typing`, a tenth of its time.
"""
