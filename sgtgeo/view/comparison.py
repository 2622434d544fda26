"""Gold and predicted mentions drawn on one text, coloured by what went wrong."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from sgtgeo.view.drawable import Drawable
from sgtgeo.view.layout import HINT, article, whole_page
from sgtgeo.view.markup import Mark, escape, marked_text

_HUES = {"correct": 150, "boundary": 55, "type": 310, "missed": 20, "spurious": 255}

_KEY = (
    '<p class="sgtgeo-hint">A dashed box is a gold mention that was not predicted, and a solid box is a '
    'prediction. <label><input type="checkbox" class="sgtgeo-errors-only"> '
    "Only documents with errors</label></p>\n"
)


class Compared(NamedTuple):
    """Two readings of one text, and the outcome of each one's entities: ``correct`` or a kind of error."""

    gold: Drawable
    predicted: Drawable
    gold_outcomes: Sequence[str]
    predicted_outcomes: Sequence[str]


def comparison_page(tables: Iterable[Sequence[Sequence[str]]], pairs: Iterable[Compared]) -> Iterator[str]:
    """The pieces of one page: ``tables``, each as rows with the heading first, then the documents."""

    def body() -> Iterator[str]:
        yield f'<div class="sgtgeo-tables">{"".join(map(_table, tables))}</div>\n{HINT}{_KEY}'
        for number, pair in enumerate(pairs, 1):
            yield _article(pair, str(pair.gold.id or f"Document {number}"))

    return whole_page("Gold against predicted", body())


def _table(rows: Sequence[Sequence[str]]) -> str:
    heading = "".join(f'<th scope="col">{escape(cell)}</th>' for cell in rows[0])
    body = "".join(f"<tr>{''.join(f'<td>{escape(cell)}</td>' for cell in row)}</tr>" for row in rows[1:])
    return f"<table><thead><tr>{heading}</tr></thead><tbody>{body}</tbody></table>"


def _article(pair: Compared, name: str) -> str:
    marks = [
        Mark(
            entity,
            f"{'missed' if outcome == 'missed' else 'gold'} {entity.label}",
            _HUES[outcome],
            "sgtgeo-gold",
        )
        for entity, outcome in zip(pair.gold.entities, pair.gold_outcomes, strict=True)
        if outcome != "correct"
    ]
    for entity, outcome in zip(pair.predicted.entities, pair.predicted_outcomes, strict=True):
        prefix = {"correct": "", "spurious": "spurious "}.get(outcome, "predicted ")
        marks.append(Mark(entity, prefix + entity.label, _HUES[outcome], "" if prefix else "sgtgeo-correct"))
    # A boundary or type error has a mention on each side, and is one error.
    counts = Counter(pair.gold_outcomes) | Counter(pair.predicted_outcomes)
    legend = [(outcome, hue, counts[outcome]) for outcome, hue in _HUES.items() if counts[outcome]]
    style = "sgtgeo-faultless" if counts.total() == counts["correct"] else ""
    return article(name, legend, marked_text(pair.gold.text, marks), style=style)
