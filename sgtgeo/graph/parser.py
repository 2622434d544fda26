"""Candidates from benepar, which is an optional dependency."""

from __future__ import annotations

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import pairwise
from types import SimpleNamespace
from typing import Any
from unittest.mock import patch

import numpy as np
import torch

from sgtgeo.device import DeviceName, choose_device
from sgtgeo.errors import SgtgeoError, first_line
from sgtgeo.graph.trees import Parse, tree_spans
from sgtgeo.pretrained import blank_transformer, load_config, load_tokenizer, load_transformer
from sgtgeo.text import Segmentation

_WAYS_OUT = "pass --trees FILE, or set candidates=runs"


class Benepar:
    """Parses each sentence with a benepar model, given by name or folder."""

    def __init__(self, model: str, device: DeviceName = None) -> None:
        try:
            import benepar
        except ImportError:
            raise SgtgeoError(f"candidates=trees needs a parser. Install the benepar extra, {_WAYS_OUT}.") from None
        self._sentence = benepar.InputSentence
        place = choose_device(device)
        try:
            with benepar_loading(place):
                self._parser = benepar.Parser(model)
        except LookupError:
            raise SgtgeoError(
                f"parser {model!r} is neither a folder nor a downloaded benepar model. "
                f"Set parser to its folder, run benepar.download with its name, {_WAYS_OUT}."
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
def benepar_loading(device: torch.device) -> Iterator[None]:
    """Parsers built inside load their encoder as sgtgeo does, and take ``device`` where they would take a GPU."""
    from benepar import parse_chart, retokenization

    models = SimpleNamespace(
        from_config=blank_transformer, from_pretrained=lambda name: load_transformer(name, load_config(name))[0]
    )
    tokenizers = SimpleNamespace(AutoTokenizer=SimpleNamespace(from_pretrained=_transformers_4_tokenizer))
    with (
        patch.multiple(parse_chart, AutoConfig=SimpleNamespace(from_pretrained=load_config), AutoModel=models),
        patch.object(retokenization, "transformers", tokenizers),
        patch.object(parse_chart.ChartParser, "cuda", lambda parser: parser.to(device)),
    ):
        yield


def _transformers_4_tokenizer(name: str, **_: Any) -> Any:
    """With ``build_inputs_with_special_tokens``, which transformers 5 removed. It adds the tokenizer's own markers."""
    tokenizer: Any = load_tokenizer(name)
    probe = tokenizer("a", return_special_tokens_mask=True)
    own = [place for place, added in enumerate(probe["special_tokens_mask"]) if not added]
    before, after = probe["input_ids"][: own[0]], probe["input_ids"][own[-1] + 1 :]
    tokenizer.build_inputs_with_special_tokens = lambda ids: before + ids + after
    return tokenizer
