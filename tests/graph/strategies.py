"""Small documents in which phrases repeat, and a plain view of their nodes."""

from typing import NamedTuple

from hypothesis import strategies as st

from sgtgeo import Document

_sentence = st.lists(st.sampled_from(["Anja", "Pell", "Kessel", "of", ",", "xyz"]), min_size=1, max_size=7)
documents = st.lists(_sentence, max_size=9).map(lambda sentences: Document("\n\n".join(map(" ".join, sentences))))


class Span(NamedTuple):
    sentence: int
    start: int
    end: int
    first: int
    words: tuple


def spans_of(data, document):
    """The nodes of a document from ``documents``, placed by counting in its text."""
    places = [
        (number, index, word)
        for number, sentence in enumerate(document.text.split("\n\n"))
        for index, word in enumerate(sentence.split())
    ]
    return [
        Span(places[a][0], places[a][1], places[b][1], a, tuple(word for *_, word in places[a : b + 1]))
        for a, b in data.span_words.tolist()
    ]


def node_texts(data, document):
    offsets = data.word_offsets.tolist()
    return [document.text[offsets[first][0] : offsets[last][1]] for first, last in data.span_words.tolist()]
