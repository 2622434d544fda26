"""A token classifier that has learnt new types, and still finds the old ones with its own head."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from torch_geometric.data import Batch

from sgtgeo.model.encoder import WordEncoder
from sgtgeo.model.scorer import BiaffineScorer
from sgtgeo.model.scores import FirstPass
from sgtgeo.model.tag_scorer import TagHead


class ExtendedScorer(BiaffineScorer):
    """One pass of the encoder feeds both heads, so a word's vector is that of its token's first piece.

    ``head`` is frozen: it knows its types from far more text than a fine-tuning has.

    Attributes:
        is_kept: ``[num_labels]``, whether ``head`` scores that type.
    """

    is_kept: Tensor
    columns: Tensor

    def __init__(self, encoder: WordEncoder, head: TagHead, labels: Sequence[str], **options: Any) -> None:
        super().__init__(encoder, len(labels), **options)
        self.head = head.requires_grad_(False)
        columns = [head.labels.index(label) if label in head.labels else 0 for label in labels]
        self.register_buffer("columns", torch.tensor(columns), persistent=False)
        self.register_buffer("is_kept", torch.zeros(len(labels), dtype=torch.bool))

    def prepare(self, batch: Batch) -> tuple[Tensor, Any]:
        spans, of_spans = self._prepare_spans(batch)
        return spans, (self.head.prepare(batch, spans, self.encoder), of_spans)

    def forward(self, spans: Tensor, inputs: Any) -> FirstPass:
        of_tags, of_spans = inputs
        tokens = self.encoder(of_tags.passes)
        own = self._score(tokens.index_select(0, of_tags.word_token), spans, of_spans)
        tagged = self.head.span_logits(tokens, of_tags).index_select(1, self.columns)
        return own._replace(logits=torch.where(self.is_kept, tagged, own.logits))
