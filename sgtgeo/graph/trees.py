"""Candidates from constituency trees, and files of trees."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import accumulate, combinations, groupby
from os import PathLike
from pathlib import Path
from typing import NamedTuple, Protocol

import numpy as np
import regex
from nltk import Tree

from sgtgeo.document import Range
from sgtgeo.errors import SgtgeoError
from sgtgeo.text.segmentation import Flags, Ints, Segmentation

_ESCAPES = {"-LRB-": "(", "-RRB-": ")", "-LSB-": "[", "-RSB-": "]", "-LCB-": "{", "-RCB-": "}"}
_ESCAPES |= {r"\/": "/", r"\*": "*"}
_ESCAPE = regex.compile("|".join(map(regex.escape, _ESCAPES)))
_QUOTES = regex.compile(r"[`'\"‘’“”]")
_INVISIBLE = regex.compile(r"[\s\p{Cc}\p{Cf}]")
_KEY_LENGTH = 16


class Parse(NamedTuple):
    """``spans`` is ``[num_spans, 2]`` first and last words; ``parsed`` is ``[num_sentences]``."""

    spans: Ints
    parsed: Flags


class TreeSource(Protocol):
    def __call__(self, text: Segmentation) -> Parse: ...


def tree_spans(tree: Tree) -> tuple[list[str], list[Range]]:
    """A tree's leaves, and the ranges of leaves that are candidates. Empty elements are left out.

    The candidates are the tree's nodes, and every span within a run of one node's children that are words.
    """
    leaves: list[str] = []
    spans: set[Range] = set()

    def visit(node: Tree | str) -> None:
        start = len(leaves)
        if isinstance(node, str):
            leaves.append(node)
        elif node.label() != "-NONE-":
            for are_words, children in groupby(node, _is_word):
                run_start = len(leaves)
                for child in children:
                    visit(child)
                if are_words:
                    spans.update(combinations(range(run_start, len(leaves) + 1), 2))
        if len(leaves) > start:
            spans.add((start, len(leaves)))

    visit(tree)
    return leaves, sorted(spans)


def _is_word(node: Tree | str) -> bool:
    return isinstance(node, str) or (len(node) == 1 and isinstance(node[0], str))


class TreeFiles:
    """Bracketed trees, found by their characters: their order, tokens and sentences need not be the text's."""

    def __init__(self, paths: Sequence[str | PathLike[str]]) -> None:
        self._by_opening: dict[str, dict[str, Ints]] = defaultdict(dict)
        for path in paths:
            for leaves, spans in _read_trees(Path(path)):
                leaves = [_comparable(_ESCAPE.sub(lambda match: _ESCAPES[match[0]], leaf)) for leaf in leaves]
                if letters := "".join(leaves):
                    offsets = np.array([0, *accumulate(map(len, leaves))])
                    self._by_opening[letters[:_KEY_LENGTH]].setdefault(letters, offsets[np.array(spans)])

    def __call__(self, text: Segmentation) -> Parse:
        """A sentence is parsed if trees cover all its letters. A node that ends inside a word is dropped."""
        words = [_comparable(word) for word in text.words]
        letters = "".join(words)
        offsets = np.array([0, *accumulate(map(len, words))])
        sentence_offsets = offsets[text.bounds]
        covered = np.zeros(len(letters), dtype=bool)
        found = [np.empty((0, 2), dtype=np.int64)]
        position = 0
        while position < len(letters):
            if match := self._longest_at(letters, position):
                length, spans = match
                found.append(spans + position)
                covered[position : position + length] = True
                position += length
            else:
                position = int(sentence_offsets[np.searchsorted(sentence_offsets, position, side="right")])

        parsed = np.diff(np.append(0, np.cumsum(~covered))[sentence_offsets]) == 0
        start, end = np.concatenate(found).T
        first, stop = np.searchsorted(offsets, start, side="right") - 1, np.searchsorted(offsets, end)
        aligned = (offsets[first] == start) & (offsets[stop] == end) & (first < stop)
        return Parse(np.stack([first, stop - 1], axis=1)[aligned], parsed)

    def _longest_at(self, letters: str, position: int) -> tuple[int, Ints] | None:
        for length in range(_KEY_LENGTH, 0, -1):
            trees = self._by_opening.get(letters[position : position + length], {})
            if matching := [tree for tree in trees if letters.startswith(tree, position)]:
                longest = max(matching, key=len)
                return len(longest), trees[longest]
        return None


def _comparable(token: str) -> str:
    """Treebanks respell quotation marks, so alignment leaves them out."""
    return _INVISIBLE.sub("", _QUOTES.sub("", token))


def _read_trees(path: Path) -> Iterator[tuple[list[str], list[Range]]]:
    """``tree_spans`` of each tree in a UTF-8 file. A tree may run over several lines."""
    try:
        lines = path.read_text(encoding="utf-8-sig").split("\n")
    except OSError as error:
        raise SgtgeoError(f"{path}: {error.strerror}. Give the path of a file of bracketed trees.") from None
    except UnicodeDecodeError as error:
        raise SgtgeoError(f"{path}: byte {error.start} is not UTF-8. Save the trees as UTF-8.") from None
    first = depth = 0
    for number, line in enumerate(lines, start=1):
        depth += line.count("(") - line.count(")")
        if depth > 0 and number < len(lines):
            continue
        if source := " ".join(lines[first:number]).strip():
            try:
                yield tree_spans(Tree.fromstring(source))
            except (ValueError, RecursionError):
                raise SgtgeoError(
                    f"{path}:{first + 1}: not a bracketed tree, or nested too deeply. Check that its brackets "
                    "balance, and that those in the text are written -LRB- and -RRB-."
                ) from None
        first, depth = number, 0
