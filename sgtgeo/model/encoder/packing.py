"""Windows end to end in one row, so that the encoder's linear layers compute no padding.

Only attention must tell the windows apart, and transformers lets us supply that.
"""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional
from transformers import AttentionInterface, PretrainedConfig

from sgtgeo.model.encoder.passes import SHORT_WINDOW, Pass
from sgtgeo.nn.dropout import cheap_dropout

IMPLEMENTATION = "sgtgeo_packed"
# Architectures in which tokens meet only in attention, and positions enter only through position_ids.
_PACKABLE = ("bert", "camembert", "distilbert", "electra", "roberta", "xlm-roberta")


def can_pack(config: PretrainedConfig) -> bool:
    return config.model_type in _PACKABLE and not getattr(config, "is_decoder", False)


def encode_packed(transformer: Any, embeddings: Tensor, call: Pass) -> Tensor:
    """``[1, rows, channels]`` from ``[1, rows, width]``. ``transformer`` has the attention ``IMPLEMENTATION``."""
    return transformer(
        inputs_embeds=embeddings, position_ids=positions(transformer, call), layout=call
    ).last_hidden_state


def positions(transformer: Any, call: Pass) -> Tensor:
    """``[1, rows]``: each token's in its window."""
    assert call.cell_of_row is not None
    # RoBERTa and its kin count positions from after the padding index.
    reserved = transformer.embeddings.position_embeddings.padding_idx
    return call.cell_of_row[None] % call.is_token.size(1) + (0 if reserved is None else reserved + 1)


def _attention(
    module: nn.Module,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attention_mask: None,
    *,
    layout: Pass,
    dropout: float = 0.0,
    scaling: float | None = None,
    **_: Any,
) -> tuple[Tensor, None]:
    """From ``[1, heads, rows, channels]`` to ``[1, rows, heads, channels]``."""
    assert layout.row_of_cell is not None
    assert layout.cell_of_row is not None
    (windows, length), is_token = layout.is_token.shape, layout.is_token[:, None, None]
    dtype = torch.float32 if query.is_cpu and length <= SHORT_WINDOW else query.dtype
    q, k, v = (
        part[0].transpose(0, 1).index_select(0, layout.row_of_cell).to(dtype).unflatten(0, (windows, length))
        for part in (query, key, value)
    )
    q, k, v = (part.transpose(1, 2) for part in (q, k, v))
    with torch.autocast(query.device.type, enabled=False):
        if module.training and query.is_cpu and length > SHORT_WINDOW:
            # On a CPU, PyTorch's fused attention has the slower backward pass.
            out = _window_by_window(q * (scaling or q.size(-1) ** -0.5), k, v, is_token, dropout)
        else:
            out = functional.scaled_dot_product_attention(q, k, v, is_token, dropout, scale=scaling)
    return out.transpose(1, 2).flatten(0, 1).index_select(0, layout.cell_of_row).to(query.dtype)[None], None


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
