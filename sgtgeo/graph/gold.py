"""Gold entities as ranges of words."""

from collections.abc import Iterator, Sequence
from enum import StrEnum
from typing import NamedTuple

import numpy as np

from sgtgeo.document import Entity
from sgtgeo.text import Segmentation
from sgtgeo.text.words import Ints


class Miss(StrEnum):
    """Why no model with these settings can predict an entity."""

    DISCONTINUOUS = "discontinuous"
    INSIDE_WORD = "starts or ends inside a word"
    PADDED = "starts or ends with white space"
    CROSSES_SENTENCES = "crosses a sentence boundary"
    TOO_WIDE = "wider than max_width and not a node"
    OVERLAPS = "overlaps another in a way that decoding forbids"
    UNKNOWN_TYPE = "of a type that training lacks"


class Placed(NamedTuple):
    """An entity with its first and last word, which are ``None`` if it can't be trained on."""

    entity: Entity
    words: tuple[int, int] | None
    miss: Miss | None


class Words(NamedTuple):
    """The attributes of these names of a ``Segmentation``, which graphs give too."""

    starts: Ints
    ends: Ints
    word_passage: Ints


def place_entities(entities: Sequence[Entity], text: Segmentation | Words) -> Iterator[Placed]:
    """Place each entity, in order. One padded with white space trains on its words, but is still a miss."""
    firsts = np.searchsorted(text.ends, [entity.start for entity in entities], side="right").tolist()
    lasts = (np.searchsorted(text.starts, [entity.end for entity in entities]) - 1).tolist()
    for entity, first, last in zip(entities, firsts, lasts, strict=True):
        if entity.fragments:
            yield Placed(entity, None, Miss.DISCONTINUOUS)
        elif first > last:
            yield Placed(entity, None, Miss.PADDED)
        elif text.starts[first] < entity.start or text.ends[last] > entity.end:
            yield Placed(entity, None, Miss.INSIDE_WORD)
        elif text.word_passage[first] != text.word_passage[last]:
            yield Placed(entity, None, Miss.CROSSES_SENTENCES)
        else:
            exact = (text.starts[first], text.ends[last]) == (entity.start, entity.end)
            yield Placed(entity, (first, last), None if exact else Miss.PADDED)
