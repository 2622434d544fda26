"""Compares graph variants on one stored first pass. docs/variants.md has the method."""
