"""Graph layers on plain tensors, for any PyG model."""

from sgtgeo.nn.conv import SpanTransformerConv
from sgtgeo.nn.position_bias import RelativePositionBias
from sgtgeo.nn.transformer import SpanGraphTransformer

__all__ = ["RelativePositionBias", "SpanGraphTransformer", "SpanTransformerConv"]
