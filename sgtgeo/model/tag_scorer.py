"""Someone else's token classifier as a scorer: a span's probability is that of the tags that would mark it."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch_geometric.data import Batch

from sgtgeo.graph import SpanGraphData
from sgtgeo.model.encoder import Passes, WordEncoder
from sgtgeo.model.scorer import Scorer, band_of, illegible
from sgtgeo.model.scores import FirstPass
from sgtgeo.model.tags import Tags

_LEAST_CHANCE = 1e-9


class _Inputs(NamedTuple):
    """A *token* here is what the classifier was taught to give one tag: a word, with those that continue it.

    Attributes:
        goes_on: ``[num_tokens, 1]``, whether the token before it is in its sentence.
        touches: ``[num_tokens, 1]``, whether it is written onto that one.
        in_compound: ``[num_tokens, 1]``, whether also one of the two is a sign such as a hyphen.
        spans: ``[num_spans, 2]`` first and last tokens.
        is_possible: ``[num_spans, 1]``, whether the span is legible and cuts no token.
        word_token: ``[num_words]``, the token of each word.
    """

    passes: Passes
    goes_on: Tensor
    touches: Tensor
    in_compound: Tensor
    spans: Tensor
    is_possible: Tensor
    word_token: Tensor


class TagHead(nn.Sequential):
    """Reads each token's tag off its first piece, and takes the tags as independent.

    Args:
        layers: From ``[num_tokens, channels]`` to the logits of the tags.
        connectors: The ids of the signs that join the parts of a name.
    """

    roles: Tensor
    repeats: Tensor

    def __init__(self, layers: Iterable[nn.Module], tags: Tags, connectors: Sequence[int]) -> None:
        super().__init__(*layers)
        self.labels, self._connectors = tags.labels, list(connectors)
        self.register_buffer("roles", tags.roles, persistent=False)
        self.register_buffer("repeats", tags.repeats, persistent=False)

    def prepare(self, batch: Batch, spans: Tensor, encoder: WordEncoder) -> _Inputs:
        is_first = functional.pad(batch.piece_word.diff() > 0, (1, 0), value=True)
        is_read = is_first & ~batch.word_continues[batch.piece_word]
        read, first_words = batch.piece_token[is_read], batch.piece_word[is_read]
        opens = torch.zeros_like(batch.word_continues).index_fill_(0, first_words, True)
        goes_on = functional.pad(batch.word_sentence.diff() == 0, (1, 0))[opens, None]
        touches = goes_on & (batch.word_offsets[:, 0] == batch.word_offsets[:, 1].roll(1))[opens, None]
        connects = touches & torch.isin(batch.token_ids[read, None], read.new_tensor(self._connectors))
        in_compound = connects | (touches & connects.roll(1, 0))
        is_possible = opens[spans[:, :1]] & opens.roll(-1)[spans[:, 1:]]
        is_possible[illegible(batch, spans, encoder)] = False
        by_token = SpanGraphData(
            **{key: batch[key] for key in ("token_ids", "token_shape", "window_length")},
            piece_token=read,
            piece_word=torch.arange(len(read)),
            word_offsets_batch=batch.word_offsets_batch[opens],
        )
        word_token, passes = opens.cumsum(0) - 1, encoder.prepare(by_token)
        return _Inputs(passes, goes_on, touches, in_compound, word_token[spans], is_possible, word_token)

    def span_logits(self, tokens: Tensor, inputs: _Inputs) -> Tensor:
        """``[num_spans, num_labels]``, from the encoder's result for ``inputs.passes``."""
        with torch.autocast(tokens.device.type, enabled=False):
            by_tag = self(tokens).double().softmax(1)
            chances = torch.einsum("wt,trl->rwl", by_tag, self.roles.double())
            # Many classifiers repeat a beginning on the rest of a compound, as in "Nagorno-Karabakh".
            repeated = chances[0] * inputs.in_compound
            chances[0] -= repeated
            chances[1] += repeated
            # An X goes on with whatever the last other token is in.
            is_x = self.repeats[by_tag.argmax(1), None] & inputs.touches
            sources = (torch.arange(len(tokens), device=tokens.device) * ~is_x[:, 0]).cummax(0).values
            chances[1] = torch.where(is_x, chances[:2].sum(0).index_select(0, sources), chances[1])
            found = span_chances(chances, inputs.goes_on, inputs.spans) * inputs.is_possible
        return found.logit(_LEAST_CHANCE).float()


class TagScorer(Scorer):
    """An encoder and its ``TagHead``. Its graphs have no context."""

    def __init__(self, encoder: WordEncoder, head: TagHead, *, max_width: int) -> None:
        super().__init__()
        self.encoder, self.head, self._max_width = encoder, head, max_width

    def prepare(self, batch: Batch) -> tuple[Tensor, _Inputs]:
        spans = band_of(batch, self._max_width).spans
        return spans, self.head.prepare(batch, spans, self.encoder)

    def forward(self, spans: Tensor, inputs: _Inputs) -> FirstPass:
        tokens = self.encoder(inputs.passes)
        return FirstPass(self.head.span_logits(tokens, inputs), tokens[inputs.word_token])


def span_chances(chances: Tensor, goes_on: Tensor, spans: Tensor) -> Tensor:
    """``[num_spans, num_labels]`` from ``[4, num_tokens, num_labels]``, the chances of the roles of ``Tags``.

    An entity starts at a beginning, or at any other tag of its type that has nothing to continue.
    """
    begin, inside, end, single = chances
    open_before = (begin + inside).roll(1, 0) * goes_on
    stops_after = 1 - ((inside + end) * goes_on).roll(-1, 0)
    opens = begin + inside * (1 - open_before)
    alone = opens * stops_after + single + end * (1 - open_before)
    closes = inside * stops_after + end
    first, last = spans.unbind(1)
    # Transposed, because CUDA sums in parallel only along the last dimension.
    sums = inside.clamp(min=_LEAST_CHANCE).log().T.cumsum(1).T
    # index_select, because the backward pass of plain indexing is not reproducible on a CPU.
    between = sums.index_select(0, (last - 1).maximum(first)) - sums.index_select(0, first)
    longer = opens.index_select(0, first) * between.exp() * closes.index_select(0, last)
    return torch.where((first == last)[:, None], alone.index_select(0, first), longer)
