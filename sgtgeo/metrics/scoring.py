"""Counting matches."""

import logging
from collections import Counter, defaultdict
from collections.abc import Container, Iterable
from typing import Any

from sgtgeo.corpus.labelled import gold_pairs
from sgtgeo.document import Document
from sgtgeo.errors import SgtgeoError
from sgtgeo.metrics.entities import EntityScores
from sgtgeo.metrics.groups import GROUP_ORDER, mention_groups
from sgtgeo.metrics.outcomes import outcomes
from sgtgeo.metrics.pairing import paired
from sgtgeo.metrics.report import Counts, Errors, Report

logger = logging.getLogger(__name__)


def score(gold: Iterable[Document], predicted: Iterable[Document], *, seen: Container[str] | None = None) -> Report:
    """Exact-match micro scores: a prediction is correct if a gold mention has its offsets and its type.

    In a breakdown, a correct prediction counts in its gold mention's group. A wrong one is grouped by the
    same rule, applied to the predictions of its document. A gold document that people have not labelled in
    full is left out with its prediction, and their number is logged.

    Args:
        gold: Documents, read once.
        predicted: The same texts in the same order.
        seen: The texts of the training mentions, for ``Report.by_seen``.

    Raises:
        SgtgeoError: The two sides differ in their number of documents, or in a text; or one side has no
            labelled document.

    Example:
        >>> from sgtgeo import Entity
        >>> gold = Document("Ada left Rome.", [Entity(0, 3, "PERSON"), Entity(9, 13, "PLACE")])
        >>> report = score([gold], [Document(gold.text, [Entity(0, 3, "PERSON")])])
        >>> report.precision, report.recall, report.by_type["PLACE"].f1
        (1.0, 0.5, 0.0)
    """
    if isinstance(seen, str):
        raise SgtgeoError("seen is one string. Give a set of mentions' texts; Tagger.evaluate takes a path.")
    documents, of_entities = 0, EntityScores()
    in_gold: Counter[str] = Counter()
    in_predicted: Counter[str] = Counter()
    # breakdown -> group -> "correct", "unfound" or "wrong" -> mentions
    tallies: dict[str, dict[str, Counter[str]]] = defaultdict(lambda: defaultdict(Counter))
    for truth, guess in gold_pairs(paired(gold, predicted), "gold", "predicted"):
        documents += 1
        of_entities.add(truth, guess)
        of_gold, of_predicted = outcomes(truth.entities, guess.entities)
        in_gold.update(of_gold)
        in_predicted.update(of_predicted)
        for breakdown, groups in mention_groups(truth, seen).items():
            for group, outcome in zip(groups, of_gold, strict=True):
                tallies[breakdown][group]["correct" if outcome == "correct" else "unfound"] += 1
        for breakdown, groups in mention_groups(guess, seen).items():
            for group, outcome in zip(groups, of_predicted, strict=True):
                tallies[breakdown][group]["wrong"] += outcome != "correct"

    breakdowns: dict[str, Any] = {name: _rows(tallies[name], order) for name, order in GROUP_ORDER.items()}
    return Report(
        gold=in_gold.total(),
        predicted=in_predicted.total(),
        correct=in_gold["correct"],
        documents=documents,
        errors=Errors(
            boundary=in_gold["boundary"],
            type=in_gold["type"],
            missed=in_gold["missed"],
            spurious=in_predicted["spurious"],
        ),
        by_type=_rows(tallies["by_type"], sorted(tallies["by_type"])),
        **breakdowns | of_entities.fields(),
    )


def warn_of_unknown_types(report: Report, labels: Container[str]) -> None:
    """Name the report's types that are not among a model's ``labels``, since it can never find those."""
    if unknown := [label for label in report.by_type if label not in labels]:
        logger.warning("types that the model was not trained on count as misses: %s", ", ".join(unknown))


def _rows(tallies: dict[str, Counter[str]], order: list[str]) -> dict[str, Counts]:
    return {
        group: Counts(
            gold=tally["correct"] + tally["unfound"],
            predicted=tally["correct"] + tally["wrong"],
            correct=tally["correct"],
        )
        for group in order
        if (tally := tallies[group]).total()
    }
