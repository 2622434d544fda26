"""Context by sentence-embedding similarity, which the paper's Table 5 compares with Eq. 1."""

from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional

from sgtgeo.device import DeviceName, choose_device
from sgtgeo.errors import SgtgeoError, first_line
from sgtgeo.graph.subwords import Subwords
from sgtgeo.pretrained import load_transformer
from sgtgeo.text import Segmentation

_SENTENCES_AT_ONCE = 16
# An encoder with relative positions may state no limit.
_MAX_TOKENS = 8192


class SentenceEncoder:
    """A frozen Hugging Face encoder. ``pooling`` is ``mean`` over the tokens, or its own ``pooler``."""

    def __init__(self, name: str, pooling: str, device: DeviceName = None) -> None:
        self._pooling = pooling
        try:
            self._subwords = Subwords.from_pretrained(name)
            # A head that the weights lack draws random ones, which must not move the caller's random state.
            with torch.random.fork_rng(devices=[]):
                model, absent = load_transformer(name, self._subwords.config)
        # The hub client, safetensors and transformers share no narrower type.
        except Exception as error:
            raise SgtgeoError(
                f"context_encoder {name!r} can't be loaded: {first_line(error.__cause__ or error)}. "
                "Check the name and the network, or give a folder."
            ) from error
        missing = [key for key in absent if pooling == "pooler" or not key.startswith("pooler")]
        if pooling == "pooler" and getattr(model, "pooler", None) is None:
            missing.append("pooler")
        if missing:
            raise SgtgeoError(
                f"context_encoder {name!r} has no weights for {missing[0]}. Set context_pooling=mean, or take another."
            )
        encoder: Any = model.get_encoder() if model.config.is_encoder_decoder else model
        self._model = encoder.eval().to(choose_device(device))

    @torch.no_grad()
    def __call__(self, sentences: list[str]) -> Tensor:
        """``[len(sentences), channels]`` of length 1. A sentence over the encoder's limit is judged by its start."""
        order = sorted(range(len(sentences)), key=lambda index: len(sentences[index]))
        vectors = torch.empty(len(sentences), self._model.config.hidden_size)
        for first in range(0, len(order), _SENTENCES_AT_ONCE):
            group = order[first : first + _SENTENCES_AT_ONCE]
            inputs = self._subwords.tokenizer(
                # The tokenizer refuses a lone surrogate, which JSON can carry.
                [sentences[index].encode(errors="replace").decode() for index in group],
                padding=True,
                truncation=True,
                max_length=min(self._subwords.max_tokens, _MAX_TOKENS),
                split_special_tokens=True,
                return_tensors="pt",
            ).to(self._model.device)
            output = self._model(**inputs)
            if self._pooling == "pooler":
                vectors[group] = output.pooler_output.cpu()
            else:
                vectors[group] = (output.last_hidden_state * inputs["attention_mask"][..., None]).sum(1).cpu()
        return functional.normalize(vectors, dim=1)


class Similarity:
    """A stand-in for ``Relevance``. A document that needs no choice of context is never embedded."""

    def __init__(self, encoder: SentenceEncoder, text: Segmentation) -> None:
        self._encoder, self._text = encoder, text

    @cached_property
    def _vectors(self) -> NDArray[np.float64]:
        text = self._text
        sentences = [text.text[text.starts[a] : text.ends[b - 1]] for a, b in pairwise(text.bounds)]
        return self._encoder(sentences).double().numpy()

    def __call__(self, block: range, others: range) -> NDArray[np.float64]:
        """``[len(others)]``: the mean cosine with the block's sentences."""
        return self._vectors[others.start : others.stop] @ self._vectors[block.start : block.stop].mean(axis=0)
