"""Hiding subwords in training, so that a model with few examples learns from what stands around a name."""

import torch
from torch import Tensor
from torch_geometric.data import Batch


def mask(batch: Batch, mask_id: int, share: float, seed: int) -> None:
    """In place, on the host. Only the pieces of words that lie in a node or in an entity are drawn from."""
    is_open = _covered(torch.cat([batch.span_words, batch.gold_words]), len(batch.word_offsets))
    draws = torch.rand(len(batch.piece_word), generator=torch.Generator().manual_seed(seed))
    batch.token_ids[batch.piece_token[is_open[batch.piece_word] & (draws < share)]] = mask_id


def _covered(spans: Tensor, num_words: int) -> Tensor:
    """``[num_words]`` flags from ``[num_spans, 2]`` first and last words."""
    opened, closed = (torch.bincount(words, minlength=num_words + 1) for words in (spans[:, 0], spans[:, 1] + 1))
    return (opened - closed).cumsum(0)[:-1] > 0
