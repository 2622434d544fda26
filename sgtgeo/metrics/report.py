"""What scoring returns. Scores are fractions, and 0 where there is nothing to divide by."""

from dataclasses import asdict, dataclass, field
from typing import Any


@dataclass(frozen=True, kw_only=True)
class Counts:
    """How many mentions are gold, predicted, and both.

    Example:
        >>> Counts(gold=4, predicted=1, correct=1).f1
        0.4
    """

    gold: int
    predicted: int
    correct: int

    @property
    def precision(self) -> float:
        return self.correct / (self.predicted or 1)

    @property
    def recall(self) -> float:
        return self.correct / (self.gold or 1)

    @property
    def f1(self) -> float:
        return 2 * self.correct / (self.gold + self.predicted or 1)

    def to_dict(self) -> dict[str, Any]:
        scores = {"precision": self.precision, "recall": self.recall, "f1": self.f1}
        return scores | {"gold": self.gold, "predicted": self.predicted, "correct": self.correct}


@dataclass(frozen=True, kw_only=True)
class Errors:
    """Every unmatched mention, gold or predicted, is part of exactly one error.

    Attributes:
        boundary: A gold and a predicted mention of one type that overlap.
        type: A gold and a predicted mention with one span and different types.
        missed: Any other gold mention.
        spurious: Any other predicted mention.

    Example:
        >>> from sgtgeo import Document, Entity, score
        >>> gold, predicted = (Document("Bank of York", [Entity(0, end, "ORG")]) for end in (12, 4))
        >>> score([gold], [predicted]).errors
        Errors(boundary=1, type=0, missed=0, spurious=0)
    """

    boundary: int
    type: int
    missed: int
    spurious: int


@dataclass(frozen=True, kw_only=True)
class Coverage:
    """What hiding the predictions would hide, whatever their types. Letters include digits.

    Attributes:
        entities: Gold entities, each with all its mentions.
        covered: Those of which every letter of every mention lies in a prediction.
        letters: Those of the gold mentions, of which ``covered_letters`` lie in a prediction.
    """

    entities: int = 0
    covered: int = 0
    letters: int = 0
    covered_letters: int = 0

    @property
    def share(self) -> float:
        return self.covered / (self.entities or 1)

    @property
    def letter_share(self) -> float:
        return self.covered_letters / (self.letters or 1)

    def to_dict(self) -> dict[str, Any]:
        return {"share": self.share, "letter_share": self.letter_share, **asdict(self)}


@dataclass(frozen=True, kw_only=True)
class Report(Counts):
    """Micro scores over all mentions. Each breakdown adds up to them, and leaves out its empty groups.

    Attributes:
        by_nesting: ``flat``, or ``nested`` for a mention that overlaps another.
        by_length: By the document's length in characters.
        by_repeats: By the number of places in the document where the same text is a mention.
        by_seen: ``seen`` or ``unseen`` in training; empty unless the training mentions were given.
        coverage: Of all gold entities, and ``type_coverage`` of each type's.
        other_letters: The share of the letters outside gold mentions that lie in a prediction.
        concepts: The mentions with a ``concept_id``; correct if the id is right too. ``None`` if no gold one has any.

    Example:
        >>> from sgtgeo import Document, Entity, score
        >>> documents = [Document("Ada left.", [Entity(0, 3, "PERSON")])]
        >>> score(documents, documents, seen={"Bo"}).by_seen
        {'unseen': Counts(gold=1, predicted=1, correct=1)}
    """

    documents: int
    by_type: dict[str, Counts]
    by_nesting: dict[str, Counts]
    by_length: dict[str, Counts]
    by_repeats: dict[str, Counts]
    by_seen: dict[str, Counts]
    errors: Errors
    coverage: Coverage = Coverage()
    type_coverage: dict[str, Coverage] = field(default_factory=dict)
    other_letters: float = 0.0
    concepts: Counts | None = None

    def to_dict(self) -> dict[str, Any]:
        """The report as plain values, ready for JSON."""
        breakdowns = {
            name: {group: counts.to_dict() for group, counts in groups.items()}
            for name, groups in vars(self).items()
            if name.startswith("by_") or name == "type_coverage"
        }
        more = {"errors": asdict(self.errors), "coverage": self.coverage.to_dict(), "other_letters": self.other_letters}
        more |= {"concepts": self.concepts.to_dict()} if self.concepts else {}
        return {**super().to_dict(), "documents": self.documents, **breakdowns, **more}
