"""Labellers turn documents into targets: people's whole or partial labels, a dictionary, or a model."""

from collections.abc import Callable

from sgtgeo.settings import Settings
from sgtgeo.training.corpus import Corpus
from sgtgeo.training.labellers import dictionary, people, pseudo
from sgtgeo.training.labellers.targets import Targets

__all__ = ["LABELLERS", "Targets"]

# Each gives None for a corpus that has nothing for it. A teacher is a model, so it labels once there is one.
LABELLERS: list[Callable[[Corpus, Settings], Targets | None]] = [
    people.gold,
    people.partial,
    dictionary.matches,
    pseudo.cleaned,
]
