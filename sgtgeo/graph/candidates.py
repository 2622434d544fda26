"""Candidate spans: the graph's nodes."""

from dataclasses import dataclass, replace

import numpy as np

from sgtgeo.graph.arrays import distinct, expand_ranges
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


def make_nodes(spans: Ints, text: Segmentation, sections: Ints, *, loose: bool) -> Nodes:
    """Nodes from ``[num_spans, 2]`` first and last words, which may repeat or cross sentences.

    A node is of whole words. A span that starts or ends inside one is scored all the same, as any short span is.

    Under ``loose``, an abbreviation that the text defines and its long form are nodes too, and are one phrase.

    Args:
        sections: ``[num_sections + 1]`` bounds in sentences. Each section numbers its phrases for itself.
    """
    if text.uncut:
        whole = make_nodes(text.part_bounds.searchsorted(spans, side="right") - 1, text.uncut, sections, loose=loose)
        first, last = np.array(text.spans_in_parts(np.array([whole.first, whole.last]).T).T, order="C")
        return replace(whole, first=first, last=last)
    size, sentence = text.num_words + 1, text.word_sentence

    def keys(words: Ints) -> Ints:
        return words[..., 0] * size + (size - 1 - words[..., 1])

    defined = keys(np.array(list(definitions(text)) if loose else [], dtype=np.int64).reshape(-1, 2, 2))
    ordered = distinct(np.append(keys(spans)[sentence[spans[:, 0]] == sentence[spans[:, 1]]], defined))
    first, from_end = np.divmod(ordered, size)
    last = size - 1 - from_end
    groups = first.searchsorted(text.bounds[sections])
    phrase = with_synonyms(phrase_numbers(text.words, first, last, groups, loose=loose), ordered.searchsorted(defined))
    return Nodes(first, last, sentence[first], phrase - groups[:-1].repeat(groups[1:] - groups[:-1]))


def run_spans(text: Segmentation, function_words: frozenset[str], max_words: int) -> Ints:
    """Candidates without a parser, as ``[num_spans, 2]`` first and last words.

    A run is a stretch of a sentence between function words and punctuation. Each run is a candidate, and so is
    every span of up to ``max_words`` words in it. The sign inside a compound (``IL-2``) neither ends a run,
    nor ends a span, nor counts as a word. No span starts or ends at a mere part of one, as ``2`` is.
    """
    if text.uncut:
        return text.spans_in_parts(run_spans(text.uncut, function_words, max_words))
    joined = text.continues_compound
    breaks = ~(joined | np.append(joined[1:], False)) & (text.is_symbol | _is_function_word(text, function_words))
    content = np.flatnonzero(~breaks & ~text.is_symbol)
    run = (breaks.cumsum() + text.word_sentence)[content]
    run_start, run_stop = run.searchsorted(run), run.searchsorted(run, side="right")
    places = np.arange(len(content))
    first, last = expand_ranges(places, np.minimum(places + max_words, run_stop))
    long_runs = (places == run_start) & (run_stop - run_start > max_words)
    first, last = np.append(first, places[long_runs]), np.append(last, run_stop[long_runs] - 1)
    first, last = content[first], content[last]
    no_start, no_end = _mere_parts(text)
    kept = ~(no_start[first] | no_end[last])
    return np.array([first[kept], last[kept]]).T


def _mere_parts(text: Segmentation) -> tuple[Flags, Flags]:
    """The parts of compounds that start no name ("IL-2", "Crohn's", "i.v"), and those that end none ("0.5", "6-4")."""
    words, joined = text.words, text.continues_compound
    no_start, no_end = np.zeros((2, text.num_words), dtype=bool)
    for index in np.flatnonzero(joined & ~text.is_symbol).tolist():
        word, sign = words[index], words[index - 1]
        if word.isdecimal():
            no_start[index] = True
            if words[index - 2].isdecimal():
                no_end[index - 2] = True
        else:
            no_start[index] = len(word) == 1 and sign in ".'’" and word.islower()
    return no_start, no_end


def _is_function_word(text: Segmentation, function_words: frozenset[str]) -> Flags:
    """Capitals make a word content ("vitamin A", "WHO", "May"), except where they only open a sentence."""
    found = np.fromiter(map(function_words.__contains__, text.words), bool, text.num_words)
    for opener in text.bounds[:-1].tolist():
        word = text.words[opener]
        found[opener] = word[0].lower() + word[1:] in function_words
    return found
