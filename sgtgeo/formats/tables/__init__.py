"""Rows of a file or of a table in memory, as records."""
