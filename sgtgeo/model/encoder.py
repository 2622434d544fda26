"""Word vectors from a Hugging Face encoder."""

import logging
from collections.abc import Iterator
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.utils.rnn import pad_sequence
from torch.utils.checkpoint import checkpoint
from torch_geometric.utils import scatter
from transformers import AutoModel, PretrainedConfig, PreTrainedModel

from sgtgeo.errors import SgtgeoError, first_line
from sgtgeo.graph import SpanGraphData
from sgtgeo.graph.subwords import NUM_SHAPES, Subwords
from sgtgeo.model.precision import autocast, uses_bfloat16
from sgtgeo.settings import Settings

logger = logging.getLogger(__name__)

_ATTENTION_DROPOUT_NAMES = ("attention_probs_dropout_prob", "attention_dropout")
_UNUSED_PARTS = ("pooler", "decoder")
_MAX_PADDING_SHARE = 0.1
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
        transformer, report = AutoModel.from_pretrained(
            settings.encoder, config=config, dtype=torch.float32, trust_remote_code=False, output_loading_info=True
        )
    # The hub client, safetensors and transformers share no narrower type.
    except Exception as error:
        raise SgtgeoError(
            f"encoder {settings.encoder!r}: its weights can't be loaded: {first_line(error)}. "
            "Check the network, or that the folder is complete."
        ) from error
    if missing := sorted(name for name in report["missing_keys"] if not name.startswith(_UNUSED_PARTS)):
        raise SgtgeoError(
            f"encoder {settings.encoder!r}: {len(missing)} weights are missing, such as {missing[0]}, and would "
            "start at random. Save the encoder itself with save_pretrained, not a class that wraps it."
        )
    return transformer


class WordEncoder(nn.Module):
    """Encodes every window, and gives each word the mean of its pieces."""

    def __init__(self, transformer: PreTrainedModel, subwords: Subwords, word_shapes: bool) -> None:
        super().__init__()
        self.transformer: Any = transformer.get_encoder() if transformer.config.is_encoder_decoder else transformer
        self.channels: int = transformer.config.hidden_size
        self._pad_id = subwords.pad_id
        self._max_tokens = subwords.max_tokens
        self.shapes = None
        if word_shapes:
            embeddings: Any = transformer.get_input_embeddings()
            width = embeddings.weight.size(1)
            # Zero, so that training starts from the pretrained encoder as it is.
            self.shapes = nn.Embedding(NUM_SHAPES, width)
            nn.init.zeros_(self.shapes.weight)

    def forward(self, data: SpanGraphData) -> Tensor:
        """``[num_words, channels]``."""
        lengths: list[int] = data.window_length.tolist()
        ids, shapes = data.token_ids.split(lengths), data.token_shape.split(lengths)
        limit = _TOKENS_AT_ONCE.get(data.token_ids.device.type, _TOKENS_AT_ONCE_ELSEWHERE)
        # Keeping every window's activations for the backward pass would make memory grow with the document.
        recompute = self.training and len(data.token_ids) > 2 * limit
        wanted = torch.zeros_like(data.token_ids, dtype=torch.bool).index_fill_(0, data.piece_token, True)
        targets = wanted.split(lengths)
        pieces: dict[int, Tensor] = {}
        for group in _similar_lengths(lengths, limit):
            inputs = (
                pad_sequence([ids[w] for w in group], batch_first=True, padding_value=self._pad_id),
                pad_sequence([shapes[w] for w in group], batch_first=True),
                data.window_length[group],
            )
            states = checkpoint(self._encode, *inputs, use_reentrant=False) if recompute else self._encode(*inputs)
            for window, state in zip(group, states, strict=True):
                pieces[window] = state[: lengths[window]][targets[window]]
        ordered = torch.cat([pieces[window] for window in range(len(lengths))]).float()
        return scatter(ordered, data.piece_word, dim_size=len(data.word_offsets), reduce="mean")

    @torch.no_grad()
    def working_precision(self, precision: str) -> str:
        """``precision``, or ``fp32`` where that is ``auto`` and the encoder's code fails under bfloat16."""
        device: torch.device = self.transformer.device
        if not uses_bfloat16(precision, device):
            return precision
        ids = torch.zeros(1, 2, dtype=torch.long, device=device)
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
        """``[windows, tokens, channels]`` from ``[windows, tokens]`` ids and shapes, padded on the right."""
        padding = (0, min(ids.size(1) + -ids.size(1) % _LENGTH_STEP, self._max_tokens) - ids.size(1))
        ids, shapes = functional.pad(ids, padding, value=self._pad_id), functional.pad(shapes, padding)
        mask = (torch.arange(ids.size(1), device=ids.device) < lengths[:, None]).long()
        embeddings = self.transformer.get_input_embeddings()(ids)
        if self.shapes is not None:
            embeddings = embeddings + self.shapes(shapes)
        return self.transformer(inputs_embeds=embeddings, attention_mask=mask).last_hidden_state


def _similar_lengths(lengths: list[int], max_tokens: int) -> Iterator[list[int]]:
    """Indices in groups that pad to at most ``max_tokens`` with little waste."""
    group: list[int] = []
    filled = 0
    for index in sorted(range(len(lengths)), key=lambda index: -lengths[index]):
        if group:
            padded = lengths[group[0]] * (len(group) + 1)
            if padded > max_tokens or filled + lengths[index] < (1 - _MAX_PADDING_SHARE) * padded:
                yield group
                group, filled = [], 0
        group.append(index)
        filled += lengths[index]
    if group:
        yield group
