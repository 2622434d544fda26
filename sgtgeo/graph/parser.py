"""Candidates from benepar, which is an optional dependency."""

from __future__ import annotations

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import pairwise
from typing import Any

import numpy as np

from sgtgeo.errors import SgtgeoError, first_line
from sgtgeo.graph.trees import Parse, tree_spans
from sgtgeo.text import Segmentation

_WAYS_OUT = "pass --trees FILE, or set candidates=runs"


class Benepar:
    """Parses each sentence with a benepar model, given by name or folder."""

    def __init__(self, model: str) -> None:
        try:
            import benepar
        except ImportError:
            raise SgtgeoError(f"candidates=trees needs a parser. Install the benepar extra, {_WAYS_OUT}.") from None
        self._sentence = benepar.InputSentence
        try:
            with transformers_4_tokenizer():
                self._parser = benepar.Parser(model)
        except LookupError:
            raise SgtgeoError(
                f"parser {model!r} is neither a folder nor a downloaded benepar model. "
                f"Run benepar.download({model!r}), {_WAYS_OUT}."
            ) from None
        # benepar passes on whatever torch and transformers raise for a broken folder.
        except Exception as error:
            raise SgtgeoError(
                f"parser {model!r} can't be loaded: {first_line(error)}. Download it again, {_WAYS_OUT}."
            ) from error

    def __call__(self, text: Segmentation) -> Parse:
        """A compound is one token to the parser. A sentence that it refuses is left unparsed."""
        token_starts = np.append(np.flatnonzero(~text.continues_compound), text.num_words)
        sentences = [token_starts[a : b + 1] for a, b in pairwise(np.searchsorted(token_starts, text.bounds))]
        inputs = []
        for bounds in sentences:
            starts, ends = text.starts[bounds[:-1]], text.ends[bounds[1:] - 1]
            words = [text.text[start:end] for start, end in zip(starts, ends, strict=True)]
            inputs.append(self._sentence(words=words, space_after=[*(ends[:-1] < starts[1:]).tolist(), False]))
        trees = self._parse(inputs)
        spans = [
            bounds[np.array(tree_spans(tree)[1])] - [0, 1]
            for bounds, tree in zip(sentences, trees, strict=True)
            if tree is not None
        ]
        parsed = np.array([tree is not None for tree in trees], dtype=bool)
        return Parse(np.concatenate([np.empty((0, 2), dtype=np.int64), *spans]), parsed)

    def _parse(self, sentences: list[Any]) -> list[Any]:
        """A tree or ``None`` for each. One refused sentence fails its batch, so halves are tried again."""
        try:
            with warnings.catch_warnings():
                warnings.filterwarnings("ignore", message=".*arg_constraints")
                return list(self._parser.parse_sents(sentences))
        # Too long is a ValueError; a token with no subwords is an assertion or an exhausted iterator.
        except (ValueError, AssertionError, StopIteration, RuntimeError) as error:
            if isinstance(error, RuntimeError) and not isinstance(error.__cause__, StopIteration):
                raise
            half = len(sentences) // 2
            return self._parse(sentences[:half]) + self._parse(sentences[half:]) if half else [None]


@contextmanager
def transformers_4_tokenizer() -> Iterator[None]:
    """Give parsers built inside a tokenizer with ``build_inputs_with_special_tokens``, and no other tokenizer.

    transformers 5 removed that method. It adds exactly the markers that the tokenizer itself adds.
    """
    from benepar import retokenization

    original = retokenization.Retokenizer

    def set_attribute(retokenizer: Any, name: str, value: Any) -> None:
        if name == "tokenizer":
            probe = value("a", return_special_tokens_mask=True)
            own = [place for place, added in enumerate(probe["special_tokens_mask"]) if not added]
            before, after = probe["input_ids"][: own[0]], probe["input_ids"][own[-1] + 1 :]
            value.build_inputs_with_special_tokens = lambda ids: before + ids + after
        object.__setattr__(retokenizer, name, value)

    retokenization.Retokenizer = type("Retokenizer", (original,), {"__setattr__": set_attribute})
    try:
        yield
    finally:
        retokenization.Retokenizer = original
