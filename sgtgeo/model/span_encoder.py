"""Node features for a model of one's own."""

from __future__ import annotations

from os import PathLike, fspath

from torch import Tensor, nn

from sgtgeo.errors import SgtgeoError
from sgtgeo.graph import SpanGraphData
from sgtgeo.graph.subwords import Subwords
from sgtgeo.model.encoder import WordEncoder
from sgtgeo.model.scorer import BiaffineScorer
from sgtgeo.model.storage import loading
from sgtgeo.model.storage.folder import CONFIG, locate
from sgtgeo.model.tensor_buffer import TensorBuffer
from sgtgeo.nn.biaffine import Biaffine

_CHANNELS, _BOUNDARY_CHANNELS = 128, 64
_DROPOUT = 0.1
_OF_THE_ENCODER = ("token_ids", "token_shape", "window_length", "piece_token", "piece_word")


class SpanEncoder(nn.Module):
    """A vector for each span node: a pretrained encoder, and a new biaffine layer on its words (Eq. 2-3).

    Attributes:
        words: The pretrained part, which wants a lower learning rate than the rest.
        spans: The new part.

    Example::

        name = "sentence-transformers/all-MiniLM-L6-v2"
        graph = sgtgeo.graph.ToSpanGraph(name)("Leila Bouzid joined the Marseille Harbour Authority.")
        x = sgtgeo.SpanEncoder.from_pretrained(name, channels=64)(graph)  # [graph.num_nodes, 64]
    """

    def __init__(self, words: WordEncoder, spans: Biaffine, channels: int) -> None:
        super().__init__()
        self.channels = channels
        self.words = words
        self.spans = spans

    @classmethod
    def from_pretrained(cls, encoder: str | PathLike[str], *, channels: int | None = None) -> SpanEncoder:
        """It starts in training mode.

        Args:
            encoder: The Hugging Face name or folder that the graphs are made with. Or a trained sgtgeo model, whose
                weights it then has, for that model's ``Tagger.graphs``.
            channels: Of a span's vector: by default 128, or the model's.

        Example::

            encoder = sgtgeo.SpanEncoder.from_pretrained("FacebookAI/roberta-base", channels=64)
        """
        name = fspath(encoder)
        if not _is_model(name):
            words = WordEncoder.pretrained(
                name, Subwords.from_pretrained(name), word_shapes=True, attention_dropout=False
            )
            channels = channels or _CHANNELS
            return cls(words, Biaffine(words.channels, _BOUNDARY_CHANNELS, channels, _DROPOUT), channels).train()
        model = loading.load(encoder)
        scorer, own = model.network.scorer, model.settings.span_channels
        if type(scorer) is not BiaffineScorer:
            raise SgtgeoError(
                f"{name}: its scorer is a token classifier, with no span vectors. Its Tagger.graphs have x."
            )
        if channels not in (None, own):
            raise SgtgeoError(f"{name}: its span vectors have {own} channels, not {channels}. Leave channels out.")
        return cls(scorer.encoder, scorer.biaffine, own).train()

    def forward(self, data: SpanGraphData) -> Tensor:
        """``[num_nodes, channels]`` on this module's device, from a graph or a ``Batch`` on any device."""
        on_host = SpanGraphData(**{name: data[name].cpu() for name in _OF_THE_ENCODER})
        device = self.words.device
        starts, ends = self.spans.boundaries(self.words(TensorBuffer(self.words.prepare(on_host)).open(device)))
        first, last = data.span_words.to(device).unbind(1)
        return self.spans(starts.index_select(0, first), ends.index_select(0, last))


def _is_model(name: str) -> bool:
    try:
        return (locate(name) / CONFIG).exists()
    except SgtgeoError:
        return False
