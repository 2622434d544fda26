"""Whether the encoders and the parser of a run are there, without training it."""

from functools import cache
from pathlib import Path
from typing import Any

from experiments.corpora import Corpus
from experiments.study import Run
from experiments.systems import MODULES
from sgtgeo import SgtgeoError


def missing(run: Run, corpus: Corpus) -> str | None:
    """One line on what can't be loaded. Of the encoder that is trained, the weights are not looked at."""
    if run.system not in MODULES or "encoder" not in run.settings:
        return None
    names = ["encoder"]
    if run.settings.get("candidates") == "trees":
        names += ["candidates", "parser"]
    if run.settings.get("context") == "embedding":
        names += ["context", "context_encoder", "context_pooling"]
    trees = tuple(corpus.trees[-1:]) if "candidates" in names else ()
    return _problem(run.system, tuple((name, run.settings[name]) for name in names), trees)


@cache
def _problem(system: str, settings: tuple[tuple[str, Any], ...], trees: tuple[Path, ...]) -> str | None:
    from experiments.benchmarks.peers import spanmarker
    from sgtgeo.cli.libraries import quiet_libraries
    from sgtgeo.graph import ToSpanGraph

    quiet_libraries()
    try:
        if system == "spanmarker":
            spanmarker.find_python()
        ToSpanGraph(settings=dict(settings), trees=trees, device="cpu")
    except SgtgeoError as error:
        return str(error)
    except ImportError as error:
        return f"it needs {error.name}, which is not installed."
    return None
