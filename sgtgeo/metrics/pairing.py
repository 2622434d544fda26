"""Which predicted document belongs to which gold one."""

from collections import defaultdict, deque
from collections.abc import Iterable, Iterator
from itertools import zip_longest

from sgtgeo.document import Document
from sgtgeo.errors import SgtgeoError


def paired(gold: Iterable[Document], predicted: Iterable[Document]) -> Iterator[tuple[Document, Document]]:
    """The documents side by side, in order.

    Raises:
        SgtgeoError: One side ends before the other, or the texts of a pair differ.
    """
    pairs = zip_longest(gold, predicted)
    for done, (truth, guess) in enumerate(pairs):
        if truth is None or guess is None:
            longer = done + 1 + sum(1 for _ in pairs)
            counts = (done, longer) if truth is None else (longer, done)
            raise SgtgeoError(
                f"there are {counts[0]} gold documents and {counts[1]} predicted ones. "
                "Give one prediction for each gold document, those with no entities too."
            )
        if not isinstance(truth, Document) or not isinstance(guess, Document):
            raise SgtgeoError(
                f"document {done + 1}: scoring takes Documents, not {type(truth).__name__} and "
                f"{type(guess).__name__}. Read files with sgtgeo.read."
            )
        if truth.text != guess.text:
            name = "" if truth.id is None else f" ({truth.id!r})"
            raise SgtgeoError(
                f"document {done + 1}{name}: {_difference(truth.text, guess.text)}. "
                "Predict on the gold file's own texts, in its order."
            )
        yield truth, guess


def in_gold_order(gold: list[Document], predicted: list[Document]) -> list[Document]:
    """``predicted``, rearranged to follow ``gold`` where ids and texts, texts alone or ids alone allow it."""
    if len(gold) != len(predicted):
        return predicted
    for fields in (("id", "text"), ("text",), ("id",)):
        queues: dict[tuple[str | None, ...], deque[Document]] = defaultdict(deque)
        for document in predicted:
            queues[tuple(getattr(document, name) for name in fields)].append(document)
        try:
            return [queues[tuple(getattr(document, name) for name in fields)].popleft() for document in gold]
        except IndexError:
            continue
    return predicted


def _difference(gold: str, predicted: str) -> str:
    differing = (i for i, (a, b) in enumerate(zip(gold, predicted, strict=False)) if a != b)
    at = next(differing, min(len(gold), len(predicted)))
    return (
        f"from character {at} the gold text reads {gold[at : at + 30]!r} "
        f"and the predicted text {predicted[at : at + 30]!r}"
    )
