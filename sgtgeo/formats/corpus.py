"""A whole corpus in memory, from whatever a caller has."""

from collections.abc import Iterable
from typing import Any

from sgtgeo.document import Document
from sgtgeo.formats.reading import read
from sgtgeo.formats.tables import is_table


def load_corpus(source: Any) -> list[Document]:
    """``source`` is a document, documents, or anything that ``read`` takes."""
    if is_table(source) or isinstance(source, str | dict) or not isinstance(source, Iterable):
        return [source] if isinstance(source, Document) else list(read(source))
    items = list(source)
    return items if all(isinstance(item, Document) for item in items) else list(read(items))
