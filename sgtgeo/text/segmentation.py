"""A document's sentences and words. Its entities play no part."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, pairwise
from operator import itemgetter
from typing import Literal, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from sgtgeo.text.languages import language
from sgtgeo.text.lines import LineBreaks, cell_ends, line_ends
from sgtgeo.text.parts import parts_of
from sgtgeo.text.sentences import cut_long_sentences, sentence_ends
from sgtgeo.text.typesetting import is_line_end, without_typesetting
from sgtgeo.text.words import Ints, Range, all_words

Flags = NDArray[np.bool_]


class Splitting(Protocol):
    """The settings of these names, as ``Settings`` and ``SplitBy`` have them."""

    @property
    def language(self) -> str: ...
    @property
    def line_breaks(self) -> LineBreaks: ...
    @property
    def max_sentence_words(self) -> int: ...
    @property
    def splitting(self) -> Literal["fine", "coarse"]: ...


class SplitBy(NamedTuple):
    """How to split where there is no model to say."""

    language: str = "en"
    line_breaks: LineBreaks = "auto"
    max_sentence_words: int = 512
    splitting: Literal["fine", "coarse"] = "coarse"


DEFAULT_SPLITTING = SplitBy()


class Splittable(Protocol):
    """A text and the splits that it brings, as a ``Document`` has them."""

    text: str
    sentences: list[Range] | None
    words: list[Range] | None


@dataclass(frozen=True, eq=False)
class Segmentation:
    """Words in reading order, grouped into sentences, none of which is empty.

    Attributes:
        text: The whole document's text.
        words: As the encoder reads them: one that is broken at a line's end is whole.
        starts: ``[num_words]`` character offsets.
        ends: ``[num_words]``, exclusive.
        bounds: ``[num_sentences + 1]``; sentence ``i`` is words ``bounds[i]:bounds[i + 1]``.
        runs_on: ``[num_sentences]``: an entity may run into the sentence from the one before, over a doubtful
            full stop. Sentences that are joined so are a *passage*.
        uncut: What ``in_parts`` made this from.
    """

    text: str
    words: list[str]
    starts: Ints
    ends: Ints
    bounds: Ints
    runs_on: Flags
    uncut: Segmentation | None = None

    @property
    def num_words(self) -> int:
        return len(self.starts)

    @property
    def num_sentences(self) -> int:
        return len(self.bounds) - 1

    @property
    def whole(self) -> Segmentation:
        """The same sentences, with no word in parts."""
        return self.uncut or self

    @cached_property
    def part_bounds(self) -> Ints:
        """``[whole.num_words + 1]``; whole word ``i`` is words ``part_bounds[i]:part_bounds[i + 1]``."""
        return np.append(self.starts.searchsorted(self.whole.starts), self.num_words)

    def spans_in_parts(self, spans: Ints) -> Ints:
        """``[num_spans, 2]`` first and last words, from those of ``whole``."""
        return self.part_bounds[spans + np.array([0, 1])] - [0, 1]

    @cached_property
    def word_sentence(self) -> Ints:
        """``[num_words]``: each word's sentence."""
        return np.arange(self.num_sentences).repeat(self.bounds[1:] - self.bounds[:-1])

    @cached_property
    def word_passage(self) -> Ints:
        """``[num_words]``: each word's passage."""
        return (~self.runs_on).cumsum()[self.word_sentence] - 1

    @cached_property
    def is_symbol(self) -> Flags:
        """``[num_words]``: punctuation and other signs."""
        return ~np.fromiter(map(str.isalnum, map(itemgetter(0), self.words)), bool, self.num_words)

    @cached_property
    def touches(self) -> Flags:
        """``[num_words]``: no space parts the word from the one before, or only a line's end inside a compound."""
        touches = np.zeros(self.num_words, dtype=bool)
        touches[1:] = self.starts[1:] == self.ends[:-1]
        for hyphen in np.flatnonzero(self.is_symbol[:-1] & touches[:-1] & ~touches[1:]).tolist():
            if self.words[hyphen] in "-‐":
                touches[hyphen + 1] = is_line_end(self.text[self.ends[hyphen] : self.starts[hyphen + 1]])
        touches[self.bounds[:-1]] = False
        return touches

    @cached_property
    def continues_compound(self) -> Flags:
        """``[num_words]``: the word is written onto the one before, as ``-`` and ``2`` are in ``IL-2``.

        A sign at a compound's rim, such as a full stop, is not part of it. So this is much the same
        for raw text and for a corpus that has put spaces around its punctuation.
        """
        touches = np.append(self.touches, False)
        solid, connector = np.zeros((2, self.num_words + 2), dtype=bool)
        solid[1:-1] = ~self.is_symbol
        connector[1:-1] = self.is_symbol & touches[:-1] & touches[1:] & solid[:-2] & solid[2:]
        if not self.text.isascii():
            connector[connector] = [self.words[place - 1] < "\u2e80" for place in np.flatnonzero(connector).tolist()]
        return connector[1:-1] | (touches[:-1] & solid[1:-1] & (solid[:-2] | connector[:-2]))

    def in_parts(self) -> Segmentation:
        """With each of ``parts_of`` a word as a word of its own. A word that is broken at a line's end stays whole."""
        parts = list(map(parts_of, self.words))
        counts = np.fromiter(map(len, parts), np.int64, self.num_words)
        for index in np.flatnonzero(counts > 1).tolist():
            if len(self.words[index]) != self.ends[index] - self.starts[index]:
                parts[index], counts[index] = (self.words[index],), 1
        words, bounds = list(chain.from_iterable(parts)), np.append(0, counts.cumsum())
        if len(words) == self.num_words:
            return self
        letters = np.append(0, np.fromiter(map(len, words), np.int64, len(words)).cumsum())
        shift = (self.starts - letters[bounds[:-1]]).repeat(counts)
        starts, ends = letters[:-1] + shift, letters[1:] + shift
        ends[bounds[1:] - 1] = self.ends
        return Segmentation(self.text, words, starts, ends, bounds[self.bounds], self.runs_on, self)

    def sections(self, max_words: int | None) -> Iterator[Segmentation]:
        """Runs of whole passages, of about equal length and no more than about ``max_words`` words."""
        count = -(-self.num_words // (max_words or self.num_words or 1))
        if count == 1:
            yield self
            return
        openers = np.flatnonzero(~np.append(self.runs_on, False))
        cuts = openers[self.bounds[openers].searchsorted(np.linspace(0, self.num_words, count + 1))]
        for first, last in pairwise(np.unique(cuts)):
            words = slice(self.bounds[first], self.bounds[last])
            bounds = self.bounds[first : last + 1] - self.bounds[first]
            starts, ends = self.starts[words], self.ends[words]
            yield Segmentation(self.text, self.words[words], starts, ends, bounds, self.runs_on[first:last])


def end_to_end(texts: Sequence[Segmentation]) -> tuple[Segmentation, Ints]:
    """Texts of whole words as one, and how far each one's offsets have moved. Only a lone one may be empty."""
    if len(texts) == 1:
        return texts[0], np.zeros(1, dtype=np.int64)
    parts = [text.text[text.starts[0] : text.ends[-1]] for text in texts]
    shifts = np.cumsum([0, *map(len, parts[:-1])]) - [text.starts[0] for text in texts]
    sizes = np.array([text.num_words for text in texts])
    starts, ends, stops, runs_on = (
        np.concatenate(arrays)
        for arrays in zip(*((t.starts, t.ends, t.bounds[1:], t.runs_on) for t in texts), strict=True)
    )
    stops += (sizes.cumsum() - sizes).repeat([text.num_sentences for text in texts])
    words, moved = list(chain.from_iterable(text.words for text in texts)), shifts.repeat(sizes)
    return Segmentation("".join(parts), words, starts + moved, ends + moved, np.append(0, stops), runs_on), shifts


def typeset_words(document: Splittable) -> tuple[Ints, list[str]]:
    """The ``[num_words, 2]`` offsets and the words of ``segment`` under ``as_typeset``, without finding sentences."""
    return all_words(document.text, list(chain(*document.words or [], *document.sentences or [])))


def segment(
    document: Splittable, splitting: Splitting = DEFAULT_SPLITTING, *, as_typeset: bool = False, doubt: bool = False
) -> Segmentation:
    """Split a document into whole words, keeping every word and sentence boundary that it brings.

    A corpus's tokens are split further by the rule for raw text, so that a model sees the same words
    in training and in use. Text outside the given sentences becomes sentences of its own.

    Args:
        as_typeset: Keep footnote marks, and the halves of a word broken at a line's end, as words of their own.
            A document that brings its words is always split so.
        doubt: Let sentences run on over doubtful full stops.
    """
    text, known = document.text, language(splitting.language)
    offsets, words = typeset_words(document)
    doubtful: list[int] = []
    if document.sentences:
        sure = list(chain(*document.sentences))
    else:
        sure = [*line_ends(text, splitting.line_breaks, known.function_words), *cell_ends(text, known.function_words)]
        for end, is_doubtful in sentence_ends(text, known, doubt):
            (doubtful if is_doubtful else sure).append(end)
    breaks = sorted(sure + doubtful)
    if not (as_typeset or document.words):
        offsets, words = without_typesetting(text, offsets, words, breaks)
    starts, ends = offsets.T
    bounds = sorted(set(starts.searchsorted([0, *breaks, len(text)]).tolist()))
    bounds = cut_long_sentences(text, offsets, bounds, splitting.max_sentence_words, known.function_words)
    crossable = set(starts.searchsorted(doubtful).tolist()) - set(starts.searchsorted(sure).tolist())
    return Segmentation(text, words, starts, ends, np.array(bounds), _runs_on(bounds, crossable, splitting))


def segment_for_model(document: Splittable, splitting: Splitting) -> Segmentation:
    """``segment``, and under ``splitting=fine`` with its doubtful full stops open and its words in parts."""
    return scored_words(whole_words(document, splitting), splitting)


def whole_words(document: Splittable, splitting: Splitting) -> Segmentation:
    """The first half of ``segment_for_model``."""
    return segment(document, splitting, doubt=splitting.splitting == "fine")


def scored_words(text: Segmentation, splitting: Splitting) -> Segmentation:
    """The second half, which may be given a section, or several texts ``end_to_end``."""
    return text.in_parts() if splitting.splitting == "fine" else text


def _runs_on(bounds: list[int], crossable: set[int], splitting: Splitting) -> Flags:
    """A passage is held to a sentence's length, since no section can end inside one."""
    flags, passage_start = [], 0
    for start, stop in pairwise(bounds):
        flags.append(start in crossable and stop - passage_start <= splitting.max_sentence_words)
        passage_start = passage_start if flags[-1] else start
    return np.array(flags, dtype=bool)
