"""Documents as training holds them: compressed, and opened only while they are used.

The pickles never leave the memory of the training's own processes.
"""

import pickle
import zlib
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

from sgtgeo.document import Document, Entity

_LIKELY = 0.4


def pack(value: Any) -> bytes:
    return zlib.compress(pickle.dumps(value), 1)


def unpack(packed: bytes) -> Any:
    return pickle.loads(zlib.decompress(packed))


class Texts:
    """Documents that can be read again and again. Their other fields, which may be anything, are dropped.

    Attributes:
        entities: How many they have.
        types: The types of those.
        characters: The length of all their texts.
    """

    def __init__(self, documents: Iterable[Document] = ()) -> None:
        self._packed: list[bytes] = []
        self.entities, self.types, self.characters = 0, set[str](), 0
        for document in documents:
            self.append(document)

    def append(self, document: Document) -> None:
        entities = [replace(entity, meta={}) if entity.meta else entity for entity in document.entities]
        self._packed.append(pack(replace(document, entities=entities, meta={})))
        self.entities += len(entities)
        self.characters += len(document.text)
        self.types.update(entity.label for entity in entities)

    def __iter__(self) -> Iterator[Document]:
        return map(unpack, self._packed)

    def __len__(self) -> int:
        return len(self._packed)


def is_likely(entity: Entity) -> bool:
    """Whether a soft target counts as an entity, where only yes or no will do."""
    return entity.score is None or entity.score >= _LIKELY


def excerpt(document: Document, start: int, end: int) -> Document:
    """That range of the text, with the entities, sentences and words that lie within it."""
    entities = [
        replace(
            e, start=e.start - start, end=e.end - start, fragments=tuple((a - start, b - start) for a, b in e.fragments)
        )
        for e in document.entities
        if start <= e.start and e.end <= end
    ]
    sentences, words = (
        ranges and [(a - start, b - start) for a, b in ranges if start <= a and b <= end]
        for ranges in (document.sentences, document.words)
    )
    return replace(document, text=document.text[start:end], entities=entities, sentences=sentences, words=words)
