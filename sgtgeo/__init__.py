"""Named entities, nested ones too, in whole documents."""

import gc
import sys
from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from sgtgeo.document import Document, Entity
    from sgtgeo.entities.linking import link
    from sgtgeo.entities.redaction import redact
    from sgtgeo.errors import SgtgeoError
    from sgtgeo.formats import read, write
    from sgtgeo.metrics import score
    from sgtgeo.model.span_encoder import SpanEncoder
    from sgtgeo.tagger import Tagger
    from sgtgeo.training import train

__version__ = "0.3.0"

__all__ = [
    "Document",
    "Entity",
    "SgtgeoError",
    "SpanEncoder",
    "Tagger",
    "link",
    "read",
    "redact",
    "score",
    "train",
    "write",
]

# Loaded on first use, so that reading files needs no torch and `sgtgeo.nn` no transformers.
_HOMES = {
    "Document": "document",
    "Entity": "document",
    "SgtgeoError": "errors",
    "SpanEncoder": "model.span_encoder",
    "Tagger": "tagger",
    "link": "entities.linking",
    "read": "formats",
    "redact": "entities.redaction",
    "score": "metrics",
    "train": "training",
    "write": "formats",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'sgtgeo' has no attribute {name!r}")
    home = f"sgtgeo.{_HOMES[name]}"
    if home in sys.modules or not gc.isenabled():
        return getattr(import_module(home), name)
    # Else the collector searches again and again through all that torch and transformers import, for nothing.
    gc.disable()
    try:
        return getattr(import_module(home), name)
    finally:
        # This moves the new objects to the oldest generation unsearched. It would thaw what the program has frozen.
        if not gc.get_freeze_count():
            gc.freeze()
            gc.unfreeze()
        gc.enable()


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
