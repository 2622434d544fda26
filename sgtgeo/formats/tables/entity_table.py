"""``--to entities``: a CSV with a row for each entity of each document. It is not read back."""

from collections.abc import Iterable, Iterator
from typing import Any

from sgtgeo.document import Document, Entity
from sgtgeo.formats.plumbing.tally import Tally
from sgtgeo.formats.tables.mention_table import csv_text
from sgtgeo.schema import CONCEPT_ID

COLUMNS = ("document", "name", "type", "count", "score", CONCEPT_ID)


def write(documents: Iterable[Document], tally: Tally) -> Iterator[str]:
    """A document without an id is named by its number, from 1."""
    yield csv_text([COLUMNS])
    for number, document in enumerate(documents, 1):
        yield csv_text([document.id or number, *_cells(group)] for group in document.groups())


def _cells(group: list[Entity]) -> list[Any]:
    names = (" ".join(entity.text.split()) for entity in group)
    score = max((entity.score for entity in group if entity.score is not None), default=None)
    ids = dict.fromkeys(str(entity.meta[CONCEPT_ID]) for entity in group if entity.meta.get(CONCEPT_ID))
    return [max(names, key=len), group[0].label, len(group), score, "|".join(ids)]
