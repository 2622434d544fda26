"""Which sentences the encoder reads together (Eq. 1-2)."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from math import pi, sqrt

import numpy as np
from numpy.typing import NDArray
from transformers import PretrainedConfig

from sgtgeo.document import Range
from sgtgeo.graph.arrays import distinct
from sgtgeo.graph.candidates import Nodes
from sgtgeo.text.segmentation import Ints

# The part of a window that a block may fill when the document needs several; context gets the rest.
_BLOCK_SHARE = 0.75
_BASE_CHANNELS = 768

Ranking = Callable[[range, range], NDArray[np.float64]]
"""Scores a range of sentences as context for a block of sentences, which comes first."""


@dataclass(frozen=True)
class Window:
    """One encoder pass, as ranges of pieces in reading order. Only the target's vectors are used."""

    left: list[Range]
    target: Range
    right: list[Range]


class Relevance:
    """Eq. 1 for a block of consecutive sentences; the paper's target is a block of one."""

    def __init__(self, nodes: Nodes, num_sentences: int, alpha: float, sigma: float) -> None:
        self._alpha, self._sigma = alpha, sigma
        self._nodes, self._num_sentences = nodes, num_sentences

    @cached_property
    def _phrases(self) -> tuple[Ints, Ints, Ints]:
        """Each sentence with each of its phrases, and where each sentence's start. A short text never needs them."""
        size = len(self._nodes) + 1
        sentence, phrase = np.divmod(distinct(self._nodes.sentence * size + self._nodes.phrase), size)
        return sentence, phrase, np.searchsorted(sentence, np.arange(self._num_sentences + 1))

    def __call__(self, block: range, others: range) -> NDArray[np.float64]:
        """``[len(others)]`` scores. Distance is to the block's nearest sentence."""
        sentence, phrase, bounds = self._phrases
        own = phrase[bounds[block.start] : bounds[block.stop]]
        rows = slice(bounds[others.start], bounds[others.stop])
        sharing = sentence[rows][np.isin(phrase[rows], own)] - others.start
        sizes = np.diff(bounds[others.start : others.stop + 1])
        overlap = np.bincount(sharing, minlength=len(others)) / np.maximum(sizes, 1)
        closeness = np.exp(-0.5 * (_distances(block, others) / self._sigma) ** 2) / (self._sigma * sqrt(2 * pi))
        return self._alpha * overlap + (1 - self._alpha) * closeness


def usual_context(encoder: PretrainedConfig) -> str:
    """What ``context=auto`` stands for. A small encoder learns more from single sentences."""
    return "both" if encoder.hidden_size >= _BASE_CHANNELS else "none"


def plan_windows(
    piece_bounds: Ints,
    relevance: Ranking,
    room: int,
    *,
    context: str,
    block_sentences: int | None,
    context_sentences: int | None,
    context_reach: int | None,
) -> Iterator[Window]:
    """Windows of at most ``room`` pieces whose targets cover every piece once, in order.

    Args:
        piece_bounds: ``[num_sentences + 1]``; sentence ``i`` is pieces ``piece_bounds[i]:piece_bounds[i + 1]``.
        context: This and the following are the settings of these names.
    """
    bounds: list[int] = piece_bounds.tolist()
    count = len(bounds) - 1
    max_sentences = 1 if context == "none" else context_sentences or count
    reach = context_reach or count

    for block in _blocks(bounds, room, min(block_sentences or count, max_sentences)):
        start, stop = bounds[block.start], bounds[block.stop]
        if stop - start > room:
            cuts = np.linspace(start, stop, -(-(stop - start) // room) + 1).astype(int).tolist()
            yield from (Window([], (cuts[i], cuts[i + 1]), []) for i in range(len(cuts) - 1))
            continue
        chosen: list[Range] = []
        if len(block) < min(max_sentences, count):
            others = range(max(block.start - reach, 0), min(block.stop + reach, count))
            # Ties are most of Eq. 1's use of distance, so breaking them by it would turn `overlap` into `both`.
            ties = np.arange(len(others)) if context == "overlap" else _distances(block, others)
            ranked = others.start + np.lexsort((ties, -relevance(block, others)))
            spare = room - (stop - start)
            for sentence in ranked.tolist():
                if len(block) + len(chosen) == max_sentences:
                    break
                if sentence not in block and bounds[sentence + 1] - bounds[sentence] <= spare:
                    chosen.append((bounds[sentence], bounds[sentence + 1]))
                    spare -= bounds[sentence + 1] - bounds[sentence]
            chosen.sort()
        yield Window([r for r in chosen if r[0] < start], (start, stop), [r for r in chosen if r[0] >= stop])


def _blocks(bounds: list[int], room: int, max_sentences: int) -> Iterator[range]:
    """Consecutive sentences in groups that fit. A sentence that does not fit is a group of its own."""
    budget = room if bounds[-1] - bounds[0] <= room else int(room * _BLOCK_SHARE)
    first = 0
    for sentence in range(1, len(bounds)):
        is_last = sentence == len(bounds) - 1
        if is_last or sentence - first == max_sentences or bounds[sentence + 1] - bounds[first] > budget:
            yield range(first, sentence)
            first = sentence


def _distances(block: range, others: range) -> Ints:
    sentences = np.arange(others.start, others.stop)
    return np.abs(sentences - np.clip(sentences, block.start, block.stop - 1))
