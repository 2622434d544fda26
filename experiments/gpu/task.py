"""What every task of the command is given, and how its process begins."""

import logging
import os
from collections.abc import Iterator
from dataclasses import dataclass
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

from experiments.corpora import Corpus, find_corpus
from experiments.processes import Job
from experiments.study import Run

Result = dict[str, Any]

_LIBRARIES = ("torch", "torch-geometric", "transformers", "accelerate", "huggingface-hub", "triton")


@dataclass(frozen=True)
class Setup:
    """``device`` is as the user named it. In a task's process it is the only one, and so the default."""

    data: Path
    scratch: Path
    device: str

    @property
    def small(self) -> bool:
        return self.device == "cpu"

    @property
    def bc5cdr(self) -> Corpus:
        return find_corpus(self.data, "bc5cdr", trees=False, dictionary=False)

    def job(self, name: str, function: str, *arguments: Any) -> Job:
        """``function`` is ``module:name`` within this package. It is called with this setup and ``arguments``."""
        return Job(name, f"{__name__}:_perform", (name, function, self, *arguments))


@dataclass(frozen=True)
class Training:
    """An entry of step 4: a model and the ``runs`` that share it, or without any, the first passes of a corpus."""

    name: str
    corpus: Corpus
    runs: list[Run]


def _perform(name: str, function: str, setup: Setup, *arguments: Any) -> Any:
    # Imported here, so that the process that keeps the time never waits for torch.
    from experiments import machine
    from sgtgeo.cli.libraries import quiet_libraries

    handler, logger = logging.StreamHandler(), logging.getLogger("sgtgeo")
    handler.setFormatter(logging.Formatter(f"%(asctime)s {name}: %(message)s"))
    logger.addHandler(handler)
    logger.setLevel(logging.INFO)
    logger.info("starting")
    quiet_libraries()
    machine.confine_to(setup.device)
    return resolve_name(f"{__package__}.{function}")(setup, *arguments)


def count_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def describe(setup: Setup) -> Iterator[Result]:
    """The first task, which shows that the device works."""
    import torch

    from experiments import machine
    from sgtgeo.device import choose_device

    torch.ones(1, device=choose_device()).item()
    yield {"machine": machine.describe(), "cores": count_cores(), **{name: _version(name) for name in _LIBRARIES}}


def _version(library: str) -> str | None:
    try:
        return version(library)
    except PackageNotFoundError:
        return None
