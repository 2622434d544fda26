"""Gold and predicted mentions drawn on one text, coloured by what went wrong."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from sgtgeo.view.drawable import Drawable
from sgtgeo.view.layout import HINT, article, filters, whole_page
from sgtgeo.view.markup import Mark, escape, marked_text

_HUES = {"correct": 150, "boundary": 55, "type": 310, "missed": 20, "spurious": 255}

_ERRORS_ONLY = '<label><input type="checkbox" autocomplete="off"> Only documents with errors</label>'
_TERMS = {
    "Gold": "the mentions that people marked. A dashed box is one that was not predicted.",
    "Predicted": "the mentions that the model found. Each has a solid box.",
    "Precision": "the per cent of the predictions that are correct, in span and type.",
    "Recall": "the per cent of the gold mentions that were found.",
    "F1": "the harmonic mean of precision and recall.",
    "type": "an error with the right span and another type.",
    "boundary": "an error with the right type and a span that only overlaps.",
    "missed": "any other gold mention that was not found.",
    "spurious": "any other wrong prediction: a false find.",
    "Threshold": "the lowest score that is kept.",
}


class Compared(NamedTuple):
    """Two readings of one text, and the outcome of each one's entities: ``correct`` or a kind of error."""

    gold: Drawable
    predicted: Drawable
    gold_outcomes: Sequence[str]
    predicted_outcomes: Sequence[str]


def comparison_page(tables: Iterable[Sequence[Sequence[str]]], pairs: Iterable[Compared]) -> Iterator[str]:
    """The pieces of one page: ``tables``, each as rows with the heading first, then the documents."""

    def body() -> Iterator[str]:
        yield f'<div class="sgtgeo-tables">{"".join(map(_table, tables))}</div>\n'
        terms = "".join(f"<div><dt>{term}</dt>: <dd>{meaning}</dd></div>" for term, meaning in _TERMS.items())
        yield f'<dl class="sgtgeo-hint">{terms}</dl>\n{HINT}{filters(_ERRORS_ONLY)}'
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
    return article(name, legend, marked_text(pair.gold.text, marks))
