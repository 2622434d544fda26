"""Word vectors from a Hugging Face encoder."""

import logging
from collections.abc import Iterator
from typing import Any, Self

import torch
from torch import Tensor, nn
from torch.utils.checkpoint import checkpoint
from transformers import PretrainedConfig, PreTrainedModel

from sgtgeo.errors import SgtgeoError, first_line
from sgtgeo.graph import SpanGraphData
from sgtgeo.graph.subwords import NUM_SHAPES, Subwords
from sgtgeo.model.encoder import packing
from sgtgeo.model.encoder.precision import autocast, uses_bfloat16
from sgtgeo.pretrained import load_transformer
from sgtgeo.settings import Settings

logger = logging.getLogger(__name__)

_ATTENTION_DROPOUT_NAMES = ("attention_probs_dropout_prob", "attention_dropout")
_UNUSED_PARTS = ("pooler", "decoder")
_MAX_PADDING_SHARE = 0.1
# Packed windows are padded only for attention. This many idle pairs of tokens cost about as much as another call.
_MAX_PADDING_PAIRS = 80_000
# oneDNN compiles and caches a kernel for every shape. Free lengths overflow that cache and fragment the heap.
_LENGTH_STEP = 32
# Tokens in one call of the encoder. A CPU is quickest while a call's activations stay in its cache.
_TOKENS_AT_ONCE = {"cpu": 2048}
_TOKENS_AT_ONCE_ELSEWHERE = 16384


def pretrained_transformer(config: PretrainedConfig, settings: Settings) -> PreTrainedModel:
    """``settings.encoder`` with its published weights, in float32."""
    if not settings.attention_dropout:
        config.update({name: 0.0 for name in _ATTENTION_DROPOUT_NAMES if hasattr(config, name)})
    try:
        transformer, absent = load_transformer(settings.encoder, config)
    # The hub client, safetensors and transformers share no narrower type.
    except Exception as error:
        raise SgtgeoError(
            f"encoder {settings.encoder!r}: its weights can't be loaded: {first_line(error)}. "
            "Check the network, or that the folder is complete."
        ) from error
    if missing := [name for name in absent if not name.startswith(_UNUSED_PARTS)]:
        raise SgtgeoError(
            f"encoder {settings.encoder!r}: {len(missing)} weights are missing, such as {missing[0]}, and would "
            "start at random. Save the encoder itself with save_pretrained, not a class that wraps it."
        )
    return transformer


class WordEncoder(nn.Module):
    """Encodes every window, and gives each word the mean of its pieces."""

    def __init__(self, transformer: PreTrainedModel, subwords: Subwords, settings: Settings) -> None:
        super().__init__()
        self.transformer: Any = transformer.get_encoder() if transformer.config.is_encoder_decoder else transformer
        self.channels: int = transformer.config.hidden_size
        self._pad_id = subwords.pad_id
        self._max_tokens = subwords.max_tokens
        self._packs = packing.can_pack(transformer)
        if self._packs:
            transformer.set_attn_implementation(packing.IMPLEMENTATION)
        self._has_fused_attention = self.transformer.config._attn_implementation == "sdpa"
        self.shapes = None
        if settings.word_shapes:
            embeddings: Any = transformer.get_input_embeddings()
            width = embeddings.weight.size(1)
            # Zero, so that training starts from the pretrained encoder as it is.
            self.shapes = nn.Embedding(NUM_SHAPES, width)
            nn.init.zeros_(self.shapes.weight)

    def train(self, mode: bool = True) -> Self:
        """On a CPU, plain attention trains faster than PyTorch's fused one, which is the faster to tag with."""
        if self._has_fused_attention:
            is_plain = mode and self.transformer.device.type == "cpu"
            self.transformer.set_attn_implementation("eager" if is_plain else "sdpa")
        return super().train(mode)

    def forward(self, data: SpanGraphData) -> Tensor:
        """``[num_words, channels]``."""
        num_words, device = len(data.word_offsets), data.token_ids.device
        limit = _TOKENS_AT_ONCE.get(device.type, _TOKENS_AT_ONCE_ELSEWHERE)
        tokens_left = len(data.token_ids)
        # Markers and context go to one row more, which is dropped.
        token_word = torch.full_like(data.token_ids, num_words).index_copy_(0, data.piece_token, data.piece_word)
        sums = torch.zeros(num_words + 1, self.channels, device=device)
        starts = data.window_length.cumsum(0) - data.window_length
        for group in _similar_lengths(data.window_length.tolist(), limit, self._packs):
            lengths = data.window_length[group]
            places = torch.arange(int(lengths[0]), device=device)
            tokens = (starts[group][:, None] + places)[places < lengths[:, None]]
            inputs = data.token_ids[tokens], data.token_shape[tokens], lengths
            # Keeping every window's activations for the backward pass would make memory grow with the document.
            # The last ones are kept, since that pass frees them before it recomputes the others.
            recompute = self.training and tokens_left > 2 * limit
            tokens_left -= len(tokens)
            states = checkpoint(self._encode, *inputs, use_reentrant=False) if recompute else self._encode(*inputs)
            sums.index_add_(0, token_word[tokens], states.float())
        return sums[:-1] / torch.bincount(data.piece_word)[:, None]

    @torch.no_grad()
    def working_precision(self, precision: str) -> str:
        """``precision``, or ``fp32`` where that is ``auto`` and the encoder's code fails under bfloat16."""
        device: torch.device = self.transformer.device
        if not uses_bfloat16(precision, device):
            return precision
        ids = torch.zeros(2, dtype=torch.long, device=device)
        try:
            with autocast(precision, device):
                self._encode(ids, ids, torch.tensor([2], device=device))
        except RuntimeError as error:
            if precision == "bf16":
                raise SgtgeoError(f"the encoder fails in bf16: {first_line(error)}. Set precision=fp32.") from error
            logger.warning("the encoder fails in bf16, so it runs in fp32")
            return "fp32"
        return precision

    def _encode(self, ids: Tensor, shapes: Tensor, lengths: Tensor) -> Tensor:
        """``[tokens, channels]`` from the ``[tokens]`` ids and shapes of windows of ``lengths``, end to end."""
        if self._packs:
            return packing.encode_packed(self.transformer, self._embed(ids, shapes), lengths)
        longest = int(lengths.max())
        places = torch.arange(min(longest + -longest % _LENGTH_STEP, self._max_tokens), device=ids.device)
        is_token = places < lengths[:, None]
        ids = ids.new_full(is_token.shape, self._pad_id).masked_scatter_(is_token, ids)
        shapes = shapes.new_zeros(is_token.shape).masked_scatter_(is_token, shapes)
        output = self.transformer(inputs_embeds=self._embed(ids, shapes), attention_mask=is_token.long())
        return output.last_hidden_state[is_token]

    def _embed(self, ids: Tensor, shapes: Tensor) -> Tensor:
        embeddings = self.transformer.get_input_embeddings()(ids)
        return embeddings if self.shapes is None else embeddings + self.shapes(shapes)


def _similar_lengths(lengths: list[int], max_tokens: int, packed: bool) -> Iterator[list[int]]:
    """Indices, the longest first, in groups of at most ``max_tokens`` that pad with little waste."""
    group: list[int] = []
    filled = 0
    for index in sorted(range(len(lengths)), key=lambda index: -lengths[index]):
        if group:
            longest, total = lengths[group[0]], filled + lengths[index]
            padded = longest * (len(group) + 1)
            if packed:
                is_full = total > max_tokens or longest * (padded - total) > _MAX_PADDING_PAIRS
            else:
                is_full = padded > max_tokens or total < (1 - _MAX_PADDING_SHARE) * padded
            if is_full:
                yield group
                group, filled = [], 0
        group.append(index)
        filled += lengths[index]
    if group:
        yield group
