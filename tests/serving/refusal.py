"""A model and a document that it refuses under ``LIMIT``."""

from pathlib import Path

from sgtgeo import Document

# Its edges join all candidates, so their number does not depend on what it has learnt.
LISTS_EDGES = Path(__file__).parents[1] / "released/a576e1f/default"
DENSE = Document("Anja met Pell in Arden. " * 50, id="dense")
LIMIT = {"max_edges": 2_000}
