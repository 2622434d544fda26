"""The course of a run, sent to accelerate's experiment trackers. They get numbers and settings, and no text."""

import json
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path

from accelerate.tracking import LOGGER_TYPE_TO_CLASS, get_available_trackers

from sgtgeo.errors import SgtgeoError
from sgtgeo.model.storage.sharing import shareable
from sgtgeo.settings import Settings

Log = Callable[[Mapping[str, float], int], None]
"""Takes values by name, and the number of steps so far."""


def checked_trackers(names: str | Sequence[str], folder: Path | None) -> list[str]:
    """Each once. accelerate itself would pass over one that is not installed."""
    chosen = list(dict.fromkeys(name.lower() for name in ([names] if isinstance(names, str) else names)))
    for name in chosen:
        if name not in LOGGER_TYPE_TO_CLASS:
            raise SgtgeoError(f"--log-to {name}: no such tracker. There are: {', '.join(LOGGER_TYPE_TO_CLASS)}.")
        if name not in map(str, get_available_trackers()):
            raise SgtgeoError(f"--log-to {name} needs that package. Install it: pip install {name}.")
        if folder is None:
            raise SgtgeoError("log_to needs out, after which the run is named. Give a model folder.")
    return chosen


@contextmanager
def tracking(names: Sequence[str], folder: Path | None, settings: Settings) -> Iterator[Log]:
    """Those that write files put them under ``FOLDER.logs``."""
    trackers = []
    with ExitStack() as stack:
        for name in names:
            assert folder is not None
            kind, run = LOGGER_TYPE_TO_CLASS[name], folder.resolve()
            tracker = kind(run.name, *([f"{run}.logs"] if kind.requires_logging_directory else []))
            tracker.start()
            stack.callback(tracker.finish)
            values = shareable(settings).model_dump(exclude_none=True)
            tracker.store_init_configuration(
                {k: json.dumps(v) if isinstance(v, dict) else v for k, v in values.items()}
            )
            trackers.append(tracker)

        def log(values: Mapping[str, float], step: int) -> None:
            for tracker in trackers:
                tracker.log(dict(values), step=step)

        yield log
