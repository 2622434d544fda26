"""A scorer's first pass, as nodes on the host: the candidates, and the other spans that it finds plausible."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import pairwise
from zlib import crc32

import numpy as np
from numpy.typing import NDArray

from sgtgeo.graph.candidates import Nodes
from sgtgeo.graph.subwords import word_shape
from sgtgeo.text.segmentation import Flags, Ints, Segmentation
from sgtgeo.text.spelling import stem

Floats = NDArray[np.float32]

# A span that scores lower has little to tell another.
_LIKELY_LOGIT = -2.0
NEAREST = 3
_ROWS_AT_ONCE = 1024


@lru_cache(maxsize=1 << 16)
def word_form(word: str) -> int:
    """A number that is equal for the spellings of one word, in any text."""
    return crc32((stem(word) or word).encode(errors="replace"))


_shape_of = lru_cache(maxsize=1 << 16)(word_shape)


def word_attributes(text: Segmentation) -> dict[str, Ints]:
    """Those of ``SpanGraphData`` that follow from the words alone."""
    return {
        "word_offsets": np.array([text.starts, text.ends]).T,
        "word_sentence": text.word_sentence,
        "word_form": np.fromiter(map(word_form, text.words), np.int64, text.num_words),
        "word_shape": np.fromiter(map(_shape_of, text.words), np.int64, text.num_words),
        "sentence_start": text.bounds[:-1],
    }


@dataclass(frozen=True, eq=False)
class Words:
    """Those of one section of a document, or of a batch of sections. No edge joins two sections.

    Attributes:
        section: ``[num_words]``, like ``sentence``, ``form`` and ``shape``.
        sentence_start: ``[num_sentences]``.
    """

    section: Ints
    sentence: Ints
    form: Ints
    shape: Ints
    sentence_start: Ints


@dataclass(frozen=True, eq=False)
class ScoredNodes(Nodes):
    """Nodes with what a scorer made of each.

    Attributes:
        rows: ``[num_nodes]`` places among the spans that were given to ``of``, the candidates first.
        is_candidate: ``[num_nodes]``.
        logits: ``[num_nodes, num_labels]``.
        nearest: ``[num_nodes, NEAREST]`` other nodes, or -1. It has no columns before ``with_nearest``.
    """

    words: Words
    rows: Ints
    is_candidate: Flags
    logits: Floats
    nearest: Ints

    @classmethod
    def of(cls, words: Words, spans: Ints, phrases: Ints, logits: Floats) -> ScoredNodes:
        """From ``[num_spans, 2]`` first and last words, which start with the candidates that have ``phrases``."""
        others, forms, numbers = spans[len(phrases) :].tolist(), words.form.tolist(), dict[tuple[int, ...], int]()
        added = [numbers.setdefault((words.section[a], *forms[a : b + 1]), len(numbers)) for a, b in others]
        phrase = np.append(phrases, phrases.max(initial=-1) + 1 + np.array(added, dtype=np.int64))
        rows = np.lexsort((-spans[:, 1], spans[:, 0]))
        first, last = spans[rows].T
        nearest = np.empty((len(rows), 0), dtype=np.int64)
        return cls(
            first, last, words.sentence[first], phrase[rows], words, rows, rows < len(phrases), logits[rows], nearest
        )

    @property
    def is_likely(self) -> Flags:
        return self.logits.max(axis=1) > _LIKELY_LOGIT

    def take(self, kept: Ints) -> ScoredNodes:
        """The nodes at these ascending places."""
        places = np.full(len(self) + 1, -1)
        places[kept] = np.arange(len(kept))
        names = ("first", "last", "sentence", "phrase", "rows", "is_candidate", "logits")
        return replace(self, **{name: getattr(self, name)[kept] for name in names}, nearest=places[self.nearest[kept]])

    def vectors(self, word_vectors: Floats) -> Floats:
        """``[num_nodes, channels]``: the mean of each node's rows of ``[num_words, channels]``."""
        total, widths = word_vectors[self.first], self.last - self.first + 1
        for step in range(1, widths.max(initial=0)):
            longer = np.flatnonzero(widths > step)
            total[longer] += word_vectors[self.first[longer] + step]
        total /= widths[:, None]
        return total

    def with_nearest(self, vectors: Floats) -> ScoredNodes:
        """For each node, the likely ones of its section whose ``vectors`` have the highest cosine with its own.

        Its twins and the spans that overlap it do not count.
        """
        vectors = vectors / np.linalg.norm(vectors, axis=1, keepdims=True).clip(min=1e-9)
        nearest, is_likely = np.full((len(self), NEAREST), -1), self.is_likely
        for start, stop in pairwise([0, *(np.flatnonzero(np.diff(self.words.section[self.first])) + 1), len(self)]):
            likely = start + np.flatnonzero(is_likely[start:stop])
            for block in range(start, stop, _ROWS_AT_ONCE):
                own = np.arange(block, min(block + _ROWS_AT_ONCE, stop))
                cosines = np.where(self.are_unrelated(own[:, None], likely), vectors[own] @ vectors[likely].T, -np.inf)
                for column in range(min(NEAREST, len(likely))):
                    best = np.arange(len(own)), cosines.argmax(axis=1)
                    nearest[own, column] = np.where(cosines[best] > -np.inf, likely[best[1]], -1)
                    cosines[best] = -np.inf
        return replace(self, nearest=nearest)

    def are_unrelated(self, one: Ints, other: Ints) -> Flags:
        """Whether two nodes neither overlap nor are twins."""
        is_apart = (self.last[one] < self.first[other]) | (self.last[other] < self.first[one])
        return is_apart & (self.phrase[one] != self.phrase[other])
