"""What a labeller gives."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass

from sgtgeo.document import Document
from sgtgeo.training.texts import Texts


@dataclass(frozen=True)
class Targets:
    """Documents to learn from. An entity with a ``score`` is a soft target of that probability.

    Attributes:
        shares: For each type, the chance that an entity has its label. Of other types the documents say nothing.
        augment: Makes the copies of some of the documents that are learnt beside them, if there are any.
        weight: Of their loss.
        is_bare_text: They only add to people's labels, which are repeated so as not to drown in them.
    """

    documents: Texts
    shares: Mapping[str, float]
    augment: Callable[[Sequence[Document]], Iterable[Document]] | None = None
    weight: float = 1.0
    is_bare_text: bool = False
