"""Pseudo-rehearsal (Robins, 1995): made-up text on which an earlier model shows what it knows.

A model's training text is not stored, and new text may have none of its entities. But its vocabulary has their words.
"""

import random
import re
from collections.abc import Iterable, Iterator
from functools import partial

from sgtgeo.document import Document
from sgtgeo.graph.subwords import Subwords

_WORD = re.compile(r"[^\W\d_]+")
# Shorter words hold the sentence together.
_SHORTEST = 4
# The shares of the words that are replaced, and of the new ones that get a rare word's ending or a capital.
_REPLACED, _LENGTHENED, _CAPITALISED = 0.5, 0.25, 0.5


def scrambled(documents: Iterable[Document], subwords: Subwords, copies: int, seed: int) -> Iterator[Document]:
    """Copies of the documents, with words drawn from the encoder's vocabulary.

    No word of an entity stays, since the earlier model might take it for one of its own types.
    """
    generator, tokenizer = random.Random(seed), subwords.tokenizer
    pieces = sorted({tokenizer.convert_tokens_to_string([piece]).strip("# ") for piece in tokenizer.get_vocab()})
    pieces = [piece for piece in pieces if piece.isalpha()]
    words = [piece for piece in pieces if subwords.is_one_piece(piece)] or pieces
    endings = sorted(set(pieces) - set(words)) or pieces

    def drawn(taken: set[int], found: re.Match[str]) -> str:
        if found.start() not in taken and (len(found[0]) < _SHORTEST or generator.random() > _REPLACED):
            return found[0]
        word = generator.choice(words)
        while generator.random() < _LENGTHENED:
            word += generator.choice(endings)
        return word[0].upper() + word[1:] if generator.random() < _CAPITALISED else word

    for document in documents:
        taken = {place for entity in document.entities for place in range(entity.start, entity.end)}
        yield from (Document(_WORD.sub(partial(drawn, taken), document.text)) for _ in range(copies))
