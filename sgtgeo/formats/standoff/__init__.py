"""Formats that keep mentions apart from the text, at offsets."""
