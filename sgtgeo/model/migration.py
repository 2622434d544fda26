"""Older model folders in today's terms."""

from typing import Any

# The settings that each format added, with the values under which an older model behaves as it did.
_ADDED_SETTINGS: dict[int, dict[str, Any]] = {
    2: {
        "checkpoint_minutes": 5,
        "context_encoder": "sentence-transformers/all-MiniLM-L6-v2",
        "context_pooling": "mean",
    },
}


def upgraded(stored: dict[str, Any]) -> dict[str, Any]:
    """The content of a ``sgtgeo.json`` of any known format, as the newest would have it."""
    settings = stored["settings"]
    for version, added in _ADDED_SETTINGS.items():
        if int(stored["format_version"]) < version:
            settings = {**added, **settings}
    return {**stored, "settings": settings}
