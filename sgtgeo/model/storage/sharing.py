"""The settings that a model folder may hold: none that tells of the machine on which it was made."""

import re
from pathlib import Path, PureWindowsPath

from sgtgeo.settings import Settings

_PUBLISHED_NAME = re.compile(r"(\w[\w.-]*/)?\w[\w.-]*(@\w[\w./-]*)?")
_NAMES_OR_FOLDERS = ("encoder", "context_encoder", "parser")


def is_folder(name: str) -> bool:
    """Whether an encoder or parser is given by a path, and not by its published name."""
    return not _PUBLISHED_NAME.fullmatch(name) or Path(name).exists()


def shareable(settings: Settings) -> Settings:
    """With ``./NAME`` for the path of a folder, and with no precision that is only for tagging."""
    folders = {name: value for name in _NAMES_OR_FOLDERS if is_folder(value := getattr(settings, name))}
    # A parser can't be copied into the folder, since its weights are a pickle. So a harmless path to it stays.
    parser = PureWindowsPath(settings.parser)
    if not parser.anchor and ".." not in parser.parts:
        folders.pop("parser", None)
    # A Windows path splits at both kinds of slash.
    changes = {name: f"./{PureWindowsPath(path).name}" for name, path in folders.items()}
    return settings.model_copy(update=changes | ({"precision": "auto"} if settings.precision == "int8" else {}))
