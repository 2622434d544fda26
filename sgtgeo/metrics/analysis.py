"""What the errors have in common, and what another threshold would do."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from sgtgeo.document import Document
from sgtgeo.metrics.listing import ErrorRow
from sgtgeo.metrics.report import Counts

THRESHOLDS = tuple(tenths / 10 for tenths in range(1, 10))
_COMMONEST = 10

Tallied = list[tuple[str, str, int]]


@dataclass(frozen=True, kw_only=True)
class Analysis:
    """The first three have the commonest first.

    Attributes:
        misses: Text, type and count of the gold mentions that are part of an error.
        false_finds: The same for predictions.
        confusions: Gold type, predicted type and count of the errors of the kind ``type``.
        by_threshold: The scores of the predictions at or above each; empty unless all have a probability.
    """

    misses: Tallied
    false_finds: Tallied
    confusions: Tallied
    by_threshold: dict[float, Counts]

    def to_dict(self) -> dict[str, Any]:
        def named(rows: Tallied, *names: str) -> list[dict[str, Any]]:
            return [dict(zip((*names, "count"), row, strict=True)) for row in rows]

        return {
            "misses": named(self.misses, "text", "label"),
            "false_finds": named(self.false_finds, "text", "label"),
            "confusions": named(self.confusions, "gold_label", "predicted_label"),
            "by_threshold": [{"threshold": at, **counts.to_dict()} for at, counts in self.by_threshold.items()],
        }


def analyse(errors: Sequence[ErrorRow], gold: Sequence[Document], proposed: Sequence[Document]) -> Analysis:
    """``proposed`` is the predictions for ``gold``, from as low a threshold as there are any."""
    return Analysis(
        misses=_commonest((error.gold, error.gold_label) for error in errors),
        false_finds=_commonest((error.predicted, error.predicted_label) for error in errors),
        confusions=_commonest((error.gold_label, error.predicted_label) for error in errors if error.kind == "type"),
        by_threshold=_by_threshold(gold, proposed),
    )


def _commonest(pairs: Iterable[tuple[str | None, str | None]]) -> Tallied:
    counts = Counter((one, other) for one, other in pairs if one and other)
    return [(*pair, count) for pair, count in counts.most_common(_COMMONEST)]


def _by_threshold(gold: Sequence[Document], proposed: Sequence[Document]) -> dict[float, Counts]:
    """Greedy decoding takes the best first, so what it finds above a threshold does not depend on what lies below."""
    scored = []
    for truth, guess in zip(gold, proposed, strict=True):
        keys = {entity.key for entity in truth.entities}
        for entity in guess.entities:
            if entity.score is None or not 0 <= entity.score <= 1:
                return {}
            scored.append((entity.score, entity.key in keys))
    total = sum(len(truth.entities) for truth in gold)
    kept = {threshold: [right for score, right in scored if score >= threshold] for threshold in THRESHOLDS}
    # Under the predictions' own threshold, the rows would only repeat, as if nothing more could be found there.
    lowest = max((threshold for threshold in THRESHOLDS if len(kept[threshold]) == len(scored)), default=0)
    return {
        threshold: Counts(gold=total, predicted=len(rights), correct=sum(rights))
        for threshold, rights in kept.items()
        if scored and threshold >= lowest
    }
