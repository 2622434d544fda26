"""A corpus, from whatever a caller has."""

from collections.abc import Iterable, Iterator
from typing import Any

from sgtgeo.document import Document
from sgtgeo.errors import SgtgeoError
from sgtgeo.formats.reading import read
from sgtgeo.formats.tables.frames import is_table


def iter_corpus(source: Any) -> Iterator[Document]:
    """Yield documents one at a time. ``source`` is a document, documents, or anything that ``read`` takes."""
    if isinstance(source, Document):
        source = [source]
    elif is_table(source) or isinstance(source, str | dict) or not isinstance(source, Iterable):
        source = read(source)
    items = iter(source)
    for number, item in enumerate(items, 1):
        if isinstance(item, Document):
            yield item
        elif number == 1:
            yield from read([item, *items])
        else:
            raise SgtgeoError(f"item {number} is a {type(item).__name__}, among Documents. Give Documents or paths.")


def load_corpus(source: Any) -> list[Document]:
    """``iter_corpus``, whole in memory."""
    return list(iter_corpus(source))
