"""Candidate spans: the graph's nodes."""

from dataclasses import dataclass

import numpy as np

from sgtgeo.graph.arrays import expand_ranges
from sgtgeo.graph.phrases import phrase_numbers, with_synonyms
from sgtgeo.text.abbreviations import definitions
from sgtgeo.text.segmentation import Flags, Ints, Segmentation


@dataclass(frozen=True, eq=False)
class Nodes:
    """Distinct spans, each within a sentence, sorted by first word and then longest first.

    Attributes:
        first: ``[num_nodes]`` word indices.
        last: ``[num_nodes]``, inclusive.
        sentence: ``[num_nodes]``.
        phrase: ``[num_nodes]`` numbers below ``num_nodes``, equal for twins.
    """

    first: Ints
    last: Ints
    sentence: Ints
    phrase: Ints

    def __len__(self) -> int:
        return len(self.first)


def make_nodes(spans: Ints, text: Segmentation, *, loose: bool) -> Nodes:
    """Nodes from ``[num_spans, 2]`` first and last words, which may repeat or cross sentences.

    Under ``loose``, an abbreviation that the text defines and its long form are nodes too, and are one phrase.
    """
    size, sentence = text.num_words + 1, text.word_sentence

    def keys(words: Ints) -> Ints:
        return words[..., 0] * size + (size - 1 - words[..., 1])

    defined = keys(np.array(list(definitions(text)) if loose else [], dtype=np.int64).reshape(-1, 2, 2))
    ordered = np.unique(np.append(keys(spans[sentence[spans[:, 0]] == sentence[spans[:, 1]]]), defined))
    first, from_end = np.divmod(ordered, size)
    last = size - 1 - from_end
    phrase = with_synonyms(phrase_numbers(text.words, first, last, loose=loose), np.searchsorted(ordered, defined))
    return Nodes(first, last, sentence[first], phrase)


def run_spans(text: Segmentation, stop_words: frozenset[str], max_words: int) -> Ints:
    """Candidates without a parser, as ``[num_spans, 2]`` first and last words.

    A run is a stretch of a sentence between function words and punctuation. Each run is a candidate, and so is
    every span of up to ``max_words`` words in it. The sign inside a compound (``IL-2``) neither ends a run,
    nor ends a span, nor counts as a word.
    """
    joined = text.continues_compound
    breaks = ~(joined | np.roll(joined, -1)) & (text.is_symbol | _is_function_word(text, stop_words))
    content = np.flatnonzero(~breaks & ~text.is_symbol)
    run = (np.cumsum(breaks) + text.word_sentence)[content]
    run_start, run_stop = np.searchsorted(run, run), np.searchsorted(run, run, side="right")
    places = np.arange(len(content))
    first, last = expand_ranges(places, np.minimum(places + max_words, run_stop))
    long_runs = (places == run_start) & (run_stop - run_start > max_words)
    first, last = np.append(first, places[long_runs]), np.append(last, run_stop[long_runs] - 1)
    return np.stack([content[first], content[last]], axis=1)


def _is_function_word(text: Segmentation, stop_words: frozenset[str]) -> Flags:
    """Capitals make a word content ("vitamin A", "WHO", "May"), except where they only open a sentence."""
    found = np.array([word in stop_words for word in text.words], dtype=bool)
    for opener in text.bounds[:-1].tolist():
        word = text.words[opener]
        found[opener] = word[0].lower() + word[1:] in stop_words
    return found
