"""Words to the encoder's subwords, and windows to its input."""

from __future__ import annotations

import logging
import re
from array import array
from bisect import bisect_right
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import accumulate, chain, pairwise
from typing import NamedTuple, Self

import numpy as np
import torch
from tokenizers import Encoding, Tokenizer
from tokenizers.models import BPE
from transformers import PretrainedConfig, PreTrainedTokenizerBase

from sgtgeo.document import Range
from sgtgeo.errors import SgtgeoError, first_line
from sgtgeo.graph.arrays import expand_ranges
from sgtgeo.graph.context import Window
from sgtgeo.pretrained import blank_transformer, load_config, load_tokenizer
from sgtgeo.text.parts import parts_of
from sgtgeo.text.segmentation import Flags, Ints, Segmentation

logger = logging.getLogger(__name__)

NUM_SHAPES = 8
_MARKERS_PER_WINDOW = 3
_WORDS_KEPT = 1 << 16
# The ways in which a tokenizer's JSON asks for a space before every input, and their opposites.
_PREFIX_SPACE = {
    '"add_prefix_space":true': '"add_prefix_space":false',
    '"prepend_scheme":"always"': '"prepend_scheme":"never"',
    '"prepend_scheme":"first"': '"prepend_scheme":"never"',
    '"prepend":"▁"': '"prepend":""',
}
_LETTER_OR_DIGIT = re.compile(r"[^\W_]")
_CAPITALISED = re.compile("[A-Z][a-z]")
# Over a tenth of a cased vocabulary is capitalised; an uncased one may have a few such entries added.
_CASED_SHARE = 0.02


def word_shape(word: str) -> int:
    """A class from 1 to 7 for what an uncased encoder cannot see, or sees only in pieces; 0 is for markers."""
    if word.isdigit():
        return 1
    if any(map(str.isdigit, word)):
        return 2
    if word.islower():
        return 3
    if word.isupper():
        return 4
    if word.istitle():
        return 5
    return 7 if word.lower() == word else 6


@dataclass(frozen=True, eq=False)
class Pieces:
    """A text's subwords: ``ids``, ``shapes`` and ``words`` are ``[num_pieces]``."""

    ids: Ints
    shapes: Ints
    words: Ints


class Markers(NamedTuple):
    """The ids that open a window, that stand on each side of its target, and that close it."""

    opening: list[int]
    separating: list[int]
    closing: list[int]


class Subwords:
    """An encoder's tokenizer, markers and length limit."""

    def __init__(self, tokenizer: PreTrainedTokenizerBase, config: PretrainedConfig) -> None:
        self.tokenizer = tokenizer
        self.config = config
        # A copy, because a published tokenizer may come with truncation or padding switched on.
        self._backend = Tokenizer.from_str(tokenizer.backend_tokenizer.to_str())
        self._backend.no_truncation()
        self._backend.no_padding()
        self._backend.encode_special_tokens = True
        self._markers = self._find_markers()
        self._unknown = self._marker("unk", "pad", "sep", "eos")
        self._prefixless = _without_prefix_space(self._backend)
        self._known = lru_cache(_WORDS_KEPT)(self._split_word)
        self._has_warned = False
        self.mask_id = self._marker("mask", "unk", "pad", "sep", "eos")
        self.pad_id = self._marker("pad", "sep", "eos")
        self.max_tokens = min(tokenizer.model_max_length, _usable_positions(config) or tokenizer.model_max_length)

    def __reduce__(self) -> tuple[type[Subwords], tuple[PreTrainedTokenizerBase, PretrainedConfig]]:
        # The cache can't be pickled, and a data loader's workers need a copy.
        return type(self), (self.tokenizer, self.config)

    @classmethod
    def from_pretrained(cls, encoder: str) -> Self:
        """Load by Hugging Face name or from a folder. No weights are read, and no code from there is run."""
        try:
            subwords = cls(load_tokenizer(encoder), load_config(encoder))
        # The hub client, transformers and tokenizers share no narrower type.
        except Exception as error:
            raise SgtgeoError(
                f"encoder {encoder!r} can't be loaded: {first_line(error)}. Check the name and the network, "
                "or give a folder with a Hugging Face encoder and its fast tokenizer."
            ) from error
        if _loses_case(subwords._backend):
            logger.warning(
                "encoder %r: its vocabulary is cased, but its tokenizer lower-cases the text, which costs accuracy. "
                'Train on a copy with "do_lower_case": false in its tokenizer_config.json.',
                encoder,
            )
        return subwords

    def room(self, max_tokens: int) -> int:
        """How many pieces fit in a window beside its markers."""
        return min(max_tokens, self.max_tokens) - _MARKERS_PER_WINDOW

    @cached_property
    def legibility(self) -> Ints:
        """By id: 1 for a piece with a letter or a digit, -1 for the unknown piece, and 0 for signs."""
        vocabulary = self._backend.get_vocab()
        values = np.zeros(max(vocabulary.values()) + 1, dtype=np.int64)
        values[[id for piece, id in vocabulary.items() if _LETTER_OR_DIGIT.search(piece)]] = 1
        values[self._unknown] = -1
        return values

    def is_one_piece(self, word: str) -> bool:
        """Whether the vocabulary has the whole word, as it has the frequent ones."""
        return len(np.frombuffer(self._known(word, True, False), np.int64).reshape(-1, 3)) == 1

    def split(self, text: Segmentation, spaced: Flags, section: Ints) -> Pieces:
        """The first text that is mostly unknown to the encoder gets a warning.

        Args:
            spaced: ``[num_words]``: the word is read with a space before it.
            section: ``[num_words]``: which of the joined texts it belongs to. Each is judged by itself.
        """
        pieces = self._split(text, spaced)
        if not self._has_warned and (np.bincount(section[pieces.words], self.legibility[pieces.ids]) < 0).any():
            self._has_warned = True
            logger.warning(
                "a text is mostly in characters that the encoder does not know, and no entity is found in those. "
                "Use a model with an encoder for that script."
            )
        return pieces

    def lay_out(self, pieces: Pieces, windows: Iterable[Window]) -> dict[str, Ints]:
        """Eq. 2 for each window, as the encoder's attributes of ``SpanGraphData``."""
        markers = list(chain(*self._markers))
        opener, separator, closer = pairwise(accumulate(map(len, self._markers), initial=len(pieces.ids)))
        parts: list[Range] = []
        openers, targets = [], []
        for window in windows:
            openers.append(len(parts))
            targets.append(len(parts) + len(window.left) + 2)
            parts += (opener, *window.left, separator, window.target, separator, *window.right, closer)
        part, source = expand_ranges(*np.array(parts, dtype=np.int64).reshape(-1, 2).T)
        is_target = np.zeros(len(parts), dtype=bool)
        is_target[targets] = True
        window_bounds = part.searchsorted([*openers, len(parts)])
        return {
            "token_ids": np.append(pieces.ids, np.array(markers, dtype=np.int64))[source],
            "token_shape": np.append(pieces.shapes, np.zeros(len(markers), dtype=np.int64))[source],
            "window_length": window_bounds[1:] - window_bounds[:-1],
            "piece_token": np.flatnonzero(is_target[part]),
            "piece_word": pieces.words,
        }

    def _split(self, text: Segmentation, spaced: Flags) -> Pieces:
        """Each whole word is split alone, so that it has a piece and none straddles two words."""
        bounds = text.part_bounds
        known = map(self._known, text.whole.words, spaced[bounds[:-1]].tolist(), (np.diff(bounds) > 1).tolist())
        ids, shapes, opens_word = np.frombuffer(b"".join(known), np.int64).reshape(-1, 3).T
        return Pieces(ids, shapes, opens_word.cumsum() - 1)

    def _split_word(self, word: str, is_spaced: bool, in_parts: bool) -> bytes:
        """Three int64 for each piece: its id, the word's shape, and 1 if it opens a part. Bytes join in one step.

        A word in parts keeps the pieces that the encoder knows it by, unless none of them starts in one of the parts.
        """
        backend = self._backend if is_spaced or self._prefixless is None else self._prefixless
        space = " " if is_spaced and self._prefixless is None else ""
        encoding = self._encode(backend, space + word)
        ids = encoding.ids
        rows = array("q", [0, word_shape(word), 0]) * (len(ids) or 1)
        rows[::3], rows[2] = array("q", ids or [self._unknown]), 1
        if in_parts:
            parts = parts_of(word)
            cuts = list(accumulate(map(len, parts), initial=len(space)))[1:-1]
            owners = [bisect_right(cuts, start) for start, _ in encoding.offsets]
            if len(set(owners)) < len(parts):
                return b"".join(self._known(part, is_spaced and not place, False) for place, part in enumerate(parts))
            rows[2::3] = array("q", [one != other for one, other in pairwise([-1, *owners])])
        return rows.tobytes()

    @staticmethod
    def _encode(backend: Tokenizer, text: str) -> Encoding:
        # The tokenizer refuses a lone surrogate, which JSON can carry.
        return backend.encode(text.encode(errors="replace").decode(), add_special_tokens=False)

    def _find_markers(self) -> Markers:
        return Markers([self._marker("cls", "bos", "eos")], [self._marker("sep", "eos")], [])

    def _marker(self, *names: str) -> int:
        for name in names:
            if (token_id := getattr(self.tokenizer, f"{name}_token_id")) is not None:
                return token_id
        raise ValueError(f"its tokenizer has no {' or '.join(names)} token")


def _without_prefix_space(backend: Tokenizer) -> Tokenizer | None:
    """A twin that puts no space before its input, as SentencePiece does; ``None`` if ``backend`` puts none."""
    steps = Tokenizer(BPE())
    steps.normalizer, steps.pre_tokenizer = backend.normalizer, backend.pre_tokenizer
    changed, count = re.subn("|".join(_PREFIX_SPACE), lambda match: _PREFIX_SPACE[match[0]], steps.to_str())
    if not count:
        return None
    twin = Tokenizer.from_str(changed)
    twin.model = backend.model
    twin.add_tokens([token for _, token in sorted(backend.get_added_tokens_decoder().items())])
    twin.encode_special_tokens = True
    return twin


def _loses_case(backend: Tokenizer) -> bool:
    if backend.normalizer is None or "A" in backend.normalizer.normalize_str("A"):
        return False
    vocabulary = backend.get_vocab(with_added_tokens=False)
    return sum(map(bool, map(_CAPITALISED.search, vocabulary))) > _CASED_SHARE * len(vocabulary)


def _usable_positions(config: PretrainedConfig) -> int | None:
    """RoBERTa and its kin count positions from after the padding index; only the built model shows that."""
    with torch.device("meta"):
        embeddings = getattr(blank_transformer(config), "embeddings", None)
    reserved = getattr(getattr(embeddings, "position_embeddings", None), "padding_idx", None)
    positions = getattr(config, "max_position_embeddings", None)
    if positions is None or positions <= 0:
        return None
    return positions if reserved is None else positions - reserved - 1
