"""Windows end to end in one row, so that the encoder's linear layers compute no padding.

Only attention must tell the windows apart, and transformers lets us supply that.
"""

from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional
from transformers import AttentionInterface, PreTrainedModel

from sgtgeo.nn.dropout import cheap_dropout

IMPLEMENTATION = "sgtgeo_packed"
# Architectures in which tokens meet only in attention, and positions enter only through position_ids.
_PACKABLE = ("bert", "camembert", "distilbert", "electra", "roberta", "xlm-roberta")
# oneDNN compiles and keeps a bf16 kernel for every shape, so shapes are kept few.
_ROW_STEP, _LENGTH_STEP = 32, 32
# Attention over so few tokens costs too little to be worth such kernels.
_SHORT_WINDOW = 128


def can_pack(transformer: PreTrainedModel) -> bool:
    return transformer.config.model_type in _PACKABLE and not getattr(transformer.config, "is_decoder", False)


@dataclass(frozen=True)
class _Layout:
    """The row against a grid of ``[windows, length]``.

    Attributes:
        token_of_cell: ``[windows * length]``; 0 for padding.
        cell_of_token: ``[tokens]``; 0 for the row's own padding.
        is_token: ``[windows, 1, 1, length]``.
    """

    token_of_cell: Tensor
    cell_of_token: Tensor
    is_token: Tensor


def encode_packed(transformer: Any, embeddings: Tensor, lengths: Tensor) -> Tensor:
    """``[tokens, channels]`` from the ``[tokens, width]`` embeddings of windows of ``lengths``.

    ``transformer`` has the attention ``IMPLEMENTATION``.
    """
    count, longest = len(embeddings), int(lengths.max())
    compiles_shapes = embeddings.is_cpu and torch.is_autocast_enabled("cpu")
    if compiles_shapes and longest > _SHORT_WINDOW:
        longest += -longest % _LENGTH_STEP
    is_token = torch.arange(longest, device=lengths.device) < lengths[:, None]
    cells = is_token.flatten().nonzero().flatten()
    tokens = cells.new_zeros(is_token.numel()).index_copy_(0, cells, torch.arange(count, device=cells.device))
    padding = -count % _ROW_STEP if compiles_shapes else 0
    cells = functional.pad(cells, (0, padding))
    # RoBERTa and its kin count positions from after the padding index.
    reserved = transformer.embeddings.position_embeddings.padding_idx
    positions = cells % longest + (0 if reserved is None else reserved + 1)
    output = transformer(
        inputs_embeds=functional.pad(embeddings, (0, 0, 0, padding))[None],
        position_ids=positions[None],
        layout=_Layout(tokens, cells, is_token[:, None, None]),
    )
    return output.last_hidden_state[0, :count]


def _attention(
    module: nn.Module,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attention_mask: None,
    *,
    layout: _Layout,
    dropout: float = 0.0,
    scaling: float | None = None,
    **_: Any,
) -> tuple[Tensor, None]:
    """From ``[1, heads, tokens, channels]`` to ``[1, tokens, heads, channels]``."""
    windows, length = layout.is_token.size(0), layout.is_token.size(-1)
    dtype = torch.float32 if query.is_cpu and length <= _SHORT_WINDOW else query.dtype
    q, k, v = (
        part[0].transpose(0, 1).index_select(0, layout.token_of_cell).to(dtype).unflatten(0, (windows, length))
        for part in (query, key, value)
    )
    q, k, v = (part.transpose(1, 2) for part in (q, k, v))
    with torch.autocast(query.device.type, enabled=False):
        if module.training and query.is_cpu and length > _SHORT_WINDOW:
            # On a CPU, PyTorch's fused attention has the slower backward pass.
            out = _window_by_window(q * (scaling or q.size(-1) ** -0.5), k, v, layout.is_token, dropout)
        else:
            out = functional.scaled_dot_product_attention(q, k, v, layout.is_token, dropout, scale=scaling)
    return out.transpose(1, 2).flatten(0, 1).index_select(0, layout.cell_of_token).to(query.dtype)[None], None


def _window_by_window(q: Tensor, k: Tensor, v: Tensor, is_token: Tensor, dropout: float) -> Tensor:
    """Plain attention over ``[windows, heads, length, channels]``, with ``q`` already scaled.

    The scores of all windows at once would outgrow the cache, and the size up to which glibc reuses freed memory.
    """
    padding = q.new_zeros(is_token.shape).masked_fill_(~is_token, -torch.inf)
    outputs = []
    for window_padding, queries, keys, values in zip(padding, q, k, v, strict=True):
        weights = torch.baddbmm(window_padding, queries, keys.transpose(1, 2)).softmax(-1)
        outputs.append(cheap_dropout(weights, dropout) @ values)
    return torch.stack(outputs)


AttentionInterface.register(IMPLEMENTATION, _attention)
