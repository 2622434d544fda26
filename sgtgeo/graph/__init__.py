"""Document to span graph: candidates, context, edges and positions."""

from sgtgeo.graph.builder import GraphBuilder
from sgtgeo.graph.data import SpanGraphData

__all__ = ["GraphBuilder", "SpanGraphData"]
