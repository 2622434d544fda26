"""What a study can run. Each system is a module that follows ``System``, or has only its ``tag``."""

from collections.abc import Mapping, Sequence
from importlib import import_module
from pathlib import Path
from typing import Any, Protocol, cast

from experiments.corpora import Corpus
from sgtgeo import Document, SgtgeoError

MODULES = {
    "sgtgeo": "experiments.systems.sgt",
    "sgtgeo_vote": "experiments.systems.sgt_vote",
    "sgtgeo_unrefined": "experiments.systems.sgt_unrefined",
    "dictionary": "experiments.systems.matching",
    "token_classifier": "experiments.benchmarks.peers.token_classifier",
    "token_classifier_viterbi": "experiments.benchmarks.peers.viterbi",
    "spanmarker": "experiments.benchmarks.peers.spanmarker",
    "spacy": "experiments.benchmarks.peers.spacy_ner",
}
# Those that only tag in another way, and whose settings and model they use.
_TRAINED_AS = {"token_classifier_viterbi": "token_classifier", "sgtgeo_vote": "sgtgeo", "sgtgeo_unrefined": "sgtgeo"}


class System(Protocol):
    def resolve(self, values: Mapping[str, Any], place: str) -> dict[str, Any]:
        """Every setting, with the defaults filled in. A bad one is an ``SgtgeoError`` that starts with ``place``."""

    def train(self, corpus: Corpus, settings: Mapping[str, Any], folder: Path) -> dict[str, Any]:
        """Write a model to ``folder``, and return what it knows of the columns of ``runs.csv``.

        With ``corpus.dictionary`` it sees no gold label.
        """

    def tag(self, folder: Path, corpus: Corpus, documents: Sequence[Document]) -> list[Document]:
        """``documents``, which have no entities, with those that the model finds."""


def trainer_of(name: str) -> str:
    """The system that resolves this one's settings and trains its model, which is mostly itself."""
    return _TRAINED_AS.get(name, name)


def load_system(name: str, place: str = "system") -> System:
    """One of ``MODULES``, or a module of the user's own by the name under which it is imported."""
    if name in MODULES:
        return cast(System, import_module(MODULES[name]))
    try:
        module = import_module(name)
    except ImportError as error:
        raise SgtgeoError(
            f"{place}: system {name!r} can't be imported: {error}. "
            f"Give one of {', '.join(MODULES)}, or a module on PYTHONPATH."
        ) from None
    for function in ("resolve", "train", "tag"):
        if not hasattr(module, function):
            raise SgtgeoError(f"{place}: system {name!r} has no function {function}. See docs/experiments.md.")
    return cast(System, module)
