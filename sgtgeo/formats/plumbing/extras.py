"""Libraries that only some formats need."""

from importlib import import_module
from typing import Any

from sgtgeo.errors import SgtgeoError


def imported(module: str, extra: str) -> Any:
    try:
        return import_module(module)
    except ModuleNotFoundError as error:
        raise SgtgeoError(f"this format needs {error.name}. Install it: pip install 'sgtgeo[{extra}]'.") from None
