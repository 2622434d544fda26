"""Word vectors from a Hugging Face encoder. Nothing outside this package touches the transformer."""

from sgtgeo.model.encoder.passes import Passes
from sgtgeo.model.encoder.words import WordEncoder

__all__ = ["Passes", "WordEncoder"]
