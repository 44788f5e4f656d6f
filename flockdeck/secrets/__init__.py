"""Recognising secrets, to keep them out of commits and out of text that is passed on."""
