"""The input of someone else's token classifier, as its own tokenizer makes it."""

from itertools import pairwise

import numpy as np

from sgtgeo.graph.subwords import Markers, Pieces, Subwords
from sgtgeo.text.segmentation import Flags, Segmentation


class TaggerSubwords(Subwords):
    """Each sentence is split whole, so a piece may cover several words. It then belongs to the first alone."""

    def ids_of(self, signs: str) -> list[int]:
        """The pieces that are one of these characters."""
        return [id for id in map(self._backend.token_to_id, signs) if id is not None]

    def _split(self, text: Segmentation, spaced: Flags) -> Pieces:
        rows: list[tuple[int, int]] = []
        for start, stop in pairwise(text.bounds.tolist()):
            pieces = self._split_sentence(text.words[start:stop], spaced[start:stop].tolist())
            rows += ((start + word, id) for word, id in pieces)
        words, ids = np.array(rows, dtype=np.int64).reshape(-1, 2).T
        return Pieces(ids, np.zeros_like(ids), words)

    def _split_sentence(self, words: list[str], spaced: list[bool]) -> list[tuple[int, int]]:
        """The word and the id of each piece. A word that the tokenizer drops gets the unknown piece."""
        written = [words[0], *(" " * space + word for word, space in zip(words[1:], spaced[1:], strict=True))]
        ends = np.cumsum(list(map(len, written)))
        encoding = self._encode(self._backend, "".join(written))
        starts, stops = np.array(encoding.offsets, dtype=np.int64).reshape(-1, 2).T
        firsts = ends.searchsorted(starts, side="right").clip(max=len(words) - 1).tolist()
        covered = {
            w for a, b in zip(firsts, ends.searchsorted(stops).tolist(), strict=True) for w in (a, *range(a, b + 1))
        }
        dropped = [(word, self._unknown) for word in range(len(words)) if word not in covered]
        return sorted([*zip(firsts, encoding.ids, strict=True), *dropped], key=lambda piece: piece[0])

    def _find_markers(self) -> Markers:
        encoding = self._backend.encode("a")
        own = [place for place, sequence in enumerate(encoding.sequence_ids) if sequence is not None]
        return Markers(encoding.ids[: own[0]], [], encoding.ids[own[-1] + 1 :])
