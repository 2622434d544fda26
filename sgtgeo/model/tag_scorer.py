"""Someone else's token classifier as a scorer: a span's probability is that of the tags that would mark it."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch_geometric.data import Batch

from sgtgeo.graph import SpanGraphData
from sgtgeo.model.encoder import Passes, WordEncoder
from sgtgeo.model.scorer import Scorer, band_of
from sgtgeo.model.scores import FirstPass

_TAG = re.compile(r"([BIESLU])[-_](.+)", re.DOTALL)
# The rows of a type's table. A tag with no prefix is "inside", as in the scheme IO.
_ROLES = {"B": 0, "I": 1, "E": 2, "L": 2, "S": 3, "U": 3}
_LEAST_CHANCE = 1e-9


def read_tags(tags: Sequence[str]) -> tuple[tuple[str, ...], Tensor]:
    """The sorted types, and ``[num_tags, 4, num_types]``: 1 where a tag begins, is inside, ends or is all of one."""
    parts = {
        index: found.groups() if (found := _TAG.fullmatch(tag)) else ("I", tag)
        for index, tag in enumerate(tags)
        if tag not in ("O", "0")
    }
    labels = sorted({label for _, label in parts.values()})
    roles = torch.zeros(len(tags), 4, len(labels))
    for index, (prefix, label) in parts.items():
        roles[index, _ROLES[prefix], labels.index(label)] = 1
    return tuple(labels), roles


class _Inputs(NamedTuple):
    """A *token* here is what the classifier was taught to give one tag: a word, with those that continue it.

    Attributes:
        goes_on: ``[num_tokens, 1]``, whether the token before it is in its sentence.
        touches: ``[num_tokens, 1]``, whether it is written onto that one.
        spans: ``[num_spans, 2]`` first and last tokens.
        is_whole: ``[num_spans, 1]``, whether the span cuts no token.
        word_token: ``[num_words]``, the token of each word.
    """

    passes: Passes
    goes_on: Tensor
    touches: Tensor
    spans: Tensor
    is_whole: Tensor
    word_token: Tensor


class TagScorer(Scorer):
    """Reads each token's tag off its first piece, and takes the tags as independent. Its graphs have no context.

    Args:
        head: From ``[num_tokens, channels]`` to the logits of the tags.
        roles: From ``read_tags``.
    """

    roles: Tensor

    def __init__(self, encoder: WordEncoder, head: nn.Module, roles: Tensor, *, max_width: int) -> None:
        super().__init__()
        self.encoder, self.head, self._max_width = encoder, head, max_width
        self.register_buffer("roles", roles)

    def prepare(self, batch: Batch) -> tuple[Tensor, _Inputs]:
        spans, opens = band_of(batch, self._max_width).spans, ~batch.word_continues
        goes_on = functional.pad(batch.word_sentence.diff() == 0, (1, 0))
        touches = goes_on & (batch.word_offsets[:, 0] == batch.word_offsets[:, 1].roll(1))
        is_whole = opens[spans[:, :1]] & opens.roll(-1)[spans[:, 1:]]
        word_token, passes = opens.cumsum(0) - 1, self.encoder.prepare(_as_taught(batch))
        return spans, _Inputs(
            passes, goes_on[opens, None], touches[opens, None], word_token[spans], is_whole, word_token
        )

    def forward(self, spans: Tensor, inputs: _Inputs) -> FirstPass:
        tokens = self.encoder(inputs.passes)
        with torch.autocast(tokens.device.type, enabled=False):
            chances = torch.einsum("wt,trl->rwl", self.head(tokens).double().softmax(1), self.roles.double())
            # Many classifiers repeat a beginning on the rest of a compound, as in "Nagorno-Karabakh".
            repeated = chances[0] * inputs.touches
            chances[0] -= repeated
            chances[1] += repeated
            found = span_chances(chances, inputs.goes_on, inputs.spans) * inputs.is_whole
        return FirstPass(found.logit(_LEAST_CHANCE).float(), tokens[inputs.word_token])


def _as_taught(batch: Batch) -> SpanGraphData:
    """The encoder's input without the separator after the empty left context, and with one piece for each token."""
    is_kept = torch.ones_like(batch.token_ids, dtype=torch.bool)
    is_kept[batch.window_length.cumsum(0) - batch.window_length + 1] = False
    is_read = functional.pad(batch.piece_word.diff() > 0, (1, 0), value=True) & ~batch.word_continues[batch.piece_word]
    return SpanGraphData(
        token_ids=batch.token_ids[is_kept],
        token_shape=batch.token_shape[is_kept],
        window_length=batch.window_length - 1,
        piece_token=(is_kept.cumsum(0) - 1)[batch.piece_token[is_read]],
        piece_word=torch.arange(int(is_read.sum())),
    )


def span_chances(chances: Tensor, goes_on: Tensor, spans: Tensor) -> Tensor:
    """``[num_spans, num_labels]`` from ``[4, num_tokens, num_labels]``, the chances of the roles of ``read_tags``.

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
    longer = opens[first] * (sums[(last - 1).maximum(first)] - sums[first]).exp() * closes[last]
    return torch.where((first == last)[:, None], alone[first], longer)
