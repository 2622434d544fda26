"""Older model folders in today's terms."""

from typing import Any

# The keys and the settings that each format added, with the values under which an older model behaves as it did.
_ADDED_KEYS: dict[int, dict[str, Any]] = {2: {"calibration": {"slope": 1.0, "shift": 0.0}}}
_ADDED_SETTINGS: dict[int, dict[str, Any]] = {
    2: {
        "checkpoint_minutes": 5,
        "context_encoder": "sentence-transformers/all-MiniLM-L6-v2",
        "context_pooling": "mean",
        "twins": "exact",
        "inside_words": False,
        "node_features": "vectors",
        "score_channels": 32,
        "twin_dropout": 0.3,
        "bias_per_head": False,
        "calibration": False,
        "matching": "exact",
        "matched_share": 1.0,
        "renamed_copies": 0,
    },
}


def upgraded(stored: dict[str, Any]) -> dict[str, Any]:
    """The content of a ``sgtgeo.json`` of any known format, as the newest would have it."""
    version = int(stored["format_version"])
    settings = {**_added_since(version, _ADDED_SETTINGS), **stored["settings"]}
    return {**_added_since(version, _ADDED_KEYS), **stored, "settings": settings}


def settings_before_they_existed() -> dict[str, Any]:
    """For each setting that was ever added, the value that behaves as the code did without it."""
    return _added_since(0, _ADDED_SETTINGS)


def _added_since(version: int, added: dict[int, dict[str, Any]]) -> dict[str, Any]:
    return {name: value for later, values in added.items() if later > version for name, value in values.items()}
