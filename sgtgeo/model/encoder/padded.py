"""Windows side by side and padded, which any architecture can read."""

from typing import Any

from torch import Tensor
from transformers import AttentionInterface, AttentionMaskInterface
from transformers.integrations.sdpa_attention import sdpa_attention_forward
from transformers.masking_utils import sdpa_mask

from sgtgeo.model.encoder.passes import Pass

_ALWAYS_MASKED = "sgtgeo_sdpa"


def encode_padded(transformer: Any, embeddings: Tensor, call: Pass) -> Tensor:
    """``[windows, length, channels]`` from ``[windows, length, width]``."""
    if transformer._supports_sdpa:
        # On a CPU, plain attention trains faster than PyTorch's fused one, which is the faster to tag with.
        quickest = ("eager" if transformer.training else "sdpa") if embeddings.is_cpu else _ALWAYS_MASKED
        if transformer.config._attn_implementation != quickest:
            transformer.set_attn_implementation(quickest)
    return transformer(inputs_embeds=embeddings, attention_mask=call.is_token.long()).last_hidden_state


def _mask(*arguments: Any, **options: Any) -> Tensor | None:
    """To learn whether it can do without a mask, transformers would wait for the device."""
    options.update(allow_is_bidirectional_skip=False, allow_is_causal_skip=False)
    return sdpa_mask(*arguments, **options)


AttentionInterface.register(_ALWAYS_MASKED, sdpa_attention_forward)
AttentionMaskInterface.register(_ALWAYS_MASKED, _mask)
