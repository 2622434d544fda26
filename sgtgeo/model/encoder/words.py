"""The encoder as the rest of the model sees it."""

from __future__ import annotations

import logging
from collections.abc import Iterator
from itertools import compress
from typing import Any

import torch
from torch import Tensor, nn
from torch.utils.checkpoint import checkpoint
from transformers import PretrainedConfig, PreTrainedModel

from sgtgeo.errors import SgtgeoError, first_line
from sgtgeo.graph import SpanGraphData
from sgtgeo.graph.subwords import NUM_SHAPES, Subwords
from sgtgeo.model.encoder import convolutions, int8, packing, padded
from sgtgeo.model.encoder.convolutions import Convolutions, Neighbours
from sgtgeo.model.encoder.passes import Pass, Planner
from sgtgeo.model.encoder.precision import has_bfloat16, prefers_int8
from sgtgeo.model.tensor_buffer import TensorBuffer
from sgtgeo.pretrained import blank_transformer, load_transformer

logger = logging.getLogger(__name__)

_ATTENTION_DROPOUT_NAMES = ("attention_probs_dropout_prob", "attention_dropout")
_PROBE = "It is a text."
_USUAL_DROPOUT = 0.1
_UNUSED_PARTS = ("pooler", "decoder")


def turn_off_attention_dropout(config: PretrainedConfig) -> None:
    """For the transformers that are made from ``config`` from now on."""
    config.update({field: 0.0 for field in _ATTENTION_DROPOUT_NAMES if hasattr(config, field)})


class WordEncoder(nn.Module):
    """Encodes every window, and gives each word the mean of its pieces.

    Of a transformer with no layers it uses only the word embeddings, which ``Convolutions`` read.

    Attributes:
        channels: The size of a word's vector.
        depth: The transformer's layers.
        legibility: That of its ``Subwords``.
        precision: ``fp32``, ``bf16`` or ``int8``, as ``use_precision`` left it.
    """

    def __init__(self, transformer: PreTrainedModel, subwords: Subwords, *, word_shapes: bool) -> None:
        super().__init__()
        self.transformer: Any = transformer.get_encoder() if transformer.config.is_encoder_decoder else transformer
        self.depth: int = transformer.config.num_hidden_layers
        self.channels: int = transformer.config.hidden_size if self.depth else convolutions.CHANNELS
        self.precision = "fp32"
        self.legibility = subwords.legibility
        self._pad_id, self._max_tokens = subwords.pad_id, subwords.max_tokens
        probe = subwords.tokenizer.backend_tokenizer.encode(_PROBE)
        self._probe = list(compress(probe.ids, probe.attention_mask))[: subwords.max_tokens]
        self._packs = packing.can_pack(transformer.config)
        if self._packs:
            transformer.set_attn_implementation(packing.IMPLEMENTATION)
        self._int8: int8.Int8Layers | None = None
        embeddings: Any = transformer.get_input_embeddings()
        self.convolutions = self.shapes = None
        if not self.depth:
            dropout = getattr(transformer.config, "hidden_dropout_prob", _USUAL_DROPOUT)
            self.convolutions = Convolutions(embeddings.weight.size(1), word_shapes=word_shapes, dropout=dropout)
        elif word_shapes:
            # Zero, so that training starts from the pretrained encoder as it is.
            self.shapes = nn.Embedding(NUM_SHAPES, embeddings.weight.size(1))
            nn.init.zeros_(self.shapes.weight)

    @classmethod
    def pretrained(cls, name: str, subwords: Subwords, *, word_shapes: bool, attention_dropout: bool) -> WordEncoder:
        """With the published weights of the encoder ``name``, which ``subwords`` came from."""
        config = subwords.config
        if not attention_dropout:
            turn_off_attention_dropout(config)
        try:
            transformer, absent = load_transformer(name, config)
        # The hub client, safetensors and transformers share no narrower type.
        except Exception as error:
            raise SgtgeoError(
                f"encoder {name!r}: its weights can't be loaded: {first_line(error)}. "
                "Check the network, or that the folder is complete."
            ) from error
        if missing := [weight for weight in absent if not weight.startswith(_UNUSED_PARTS)]:
            raise SgtgeoError(
                f"encoder {name!r}: {len(missing)} weights are missing, such as {missing[0]}, and would "
                "start at random. Save the encoder itself with save_pretrained, not a class that wraps it."
            )
        return cls(transformer, subwords, word_shapes=word_shapes)

    @classmethod
    def blank(cls, subwords: Subwords, *, word_shapes: bool) -> WordEncoder:
        """With weights that are still to be filled in."""
        return cls(blank_transformer(subwords.config), subwords, word_shapes=word_shapes)

    @property
    def device(self) -> torch.device:
        return self.transformer.device

    def pretrained_weights(self) -> Iterator[nn.Parameter]:
        return self.transformer.parameters()

    def freeze_embeddings(self, frozen: bool) -> None:
        self.transformer.get_input_embeddings().requires_grad_(not frozen)

    @property
    def has_quick_int8(self) -> bool:
        """Whether int8 can run here, and would be the fastest precision on a CPU."""
        return int8.is_available(self.transformer.config)

    @torch.no_grad()
    def use_precision(self, precision: str, *, bears_int8: bool = False) -> None:
        """Call it on the device. ``auto`` is bf16 where the hardware has it and the encoder's code bears it.

        Args:
            bears_int8: Rounding is known to cost this model next to nothing, so ``auto`` takes int8 where it is faster.
        """
        if precision == "auto" and bears_int8 and self.has_quick_int8 and prefers_int8(self.device):
            precision = "int8"
        self._int8 = int8.quantize(self.transformer, self._probe) if precision == "int8" and self.depth else None
        # The convolutions have been measured only in fp32.
        in_bfloat16 = self.depth and has_bfloat16(self.device)
        self.precision = ("bf16" if in_bfloat16 else "fp32") if precision == "auto" else precision
        if self.precision != "bf16":
            return
        ids = torch.zeros(2, dtype=torch.long)
        trial = SpanGraphData(
            token_ids=ids, token_shape=ids, window_length=torch.tensor([2]), piece_token=ids[:1], piece_word=ids[:1]
        )
        try:
            with self.autocast():
                self(TensorBuffer(self.prepare(trial)).open(self.device))
        except torch.OutOfMemoryError:
            raise
        except RuntimeError as error:
            if precision == "bf16":
                raise SgtgeoError(f"the encoder fails in bf16: {first_line(error)}. Set precision=fp32.") from error
            logger.warning("the encoder fails in bf16, so it runs in fp32: %s", first_line(error))
            self.precision = "fp32"

    def autocast(self) -> torch.autocast:
        """The context to run the model in."""
        return torch.autocast(self.device.type, torch.bfloat16, enabled=self.precision == "bf16")

    def prepare(self, data: SpanGraphData) -> Any:
        """What ``forward`` takes, from a graph or a batch on the host. It does not touch the device."""
        if self.convolutions is not None:
            return Neighbours.of(data)
        in_bfloat16 = self.precision == "bf16" or torch.is_autocast_enabled("cpu")
        on_cpu, in_int8 = self.device.type == "cpu", self.precision == "int8"
        return Planner(self._packs, self._pad_id, self._max_tokens, on_cpu, in_bfloat16, in_int8, not self.training)(
            data
        )

    def forward(self, passes: Any) -> Tensor:
        """``[num_words, channels]``, from the result of ``prepare``."""
        if self.convolutions is not None:
            return self.convolutions(self.transformer.get_input_embeddings(), passes)
        sums = torch.zeros(len(passes.word_pieces), self.channels, device=passes.word_pieces.device)
        for call in passes.calls:
            recompute = self.training and call.recompute
            pieces = checkpoint(self._encode, call, use_reentrant=False) if recompute else self._encode(call)
            sums.index_add_(0, call.piece_words, pieces.float())
        return sums / passes.word_pieces[:, None]

    def _encode(self, call: Pass) -> Tensor:
        """``[num_pieces, channels]``."""
        embeddings = self.transformer.get_input_embeddings()(call.ids)
        if self.shapes is not None:
            embeddings = embeddings + self.shapes(call.shapes)
        run = self._int8 or (packing.encode_packed if self._packs else padded.encode_padded)
        return run(self.transformer, embeddings, call).flatten(0, 1).index_select(0, call.piece_rows)
