"""Files to documents and back, a module for each format."""

from sgtgeo.formats.reading import read
from sgtgeo.formats.writing import write

__all__ = ["read", "write"]
