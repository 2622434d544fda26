"""Document to span graph: candidates, context, edges and positions."""

from sgtgeo.graph.data import SpanGraphData
from sgtgeo.graph.transform import ToSpanGraph

__all__ = ["SpanGraphData", "ToSpanGraph"]
