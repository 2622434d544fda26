"""Formats with a token on each line."""
