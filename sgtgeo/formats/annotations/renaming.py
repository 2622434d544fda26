"""Merging and dropping entity types as documents are read."""

import unicodedata
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace

from sgtgeo.document import Document
from sgtgeo.formats.plumbing.source import shown
from sgtgeo.formats.plumbing.tally import Tally


def renamed(documents: Iterable[Document], names: Mapping[str, str | None] | None, tally: Tally) -> Iterator[Document]:
    """Each type is renamed once, so two can be swapped. A document that loses its last entity stays labelled."""
    names, met = names or {}, set[str]()
    for document in documents:
        met.update(entity.label for entity in document.entities)
        if names:
            kept = [replace(e, label=label) for e in document.entities if (label := names.get(e.label, e.label))]
            tally.add("mention", "dropped by --rename-type", None, len(document.entities) - len(kept))
            document = replace(document, entities=kept)
        yield document
    for name in names:
        tally.add("type", "named by --rename-type but not found", repr(name), name not in met)
    spellings: dict[str, str] = {}
    for name in sorted({label for name in met if (label := names.get(name, name))}):
        first = spellings.setdefault(unicodedata.normalize("NFKC", name).casefold().strip().rstrip("."), name)
        outcome = f"spelt {shown(name)} kept apart from {shown(first)}; --rename-type merges them"
        tally.add("type", outcome, None, first != name)
