"""PyG datasets of span graphs: any corpus, and the six of the paper."""

from sgtgeo.datasets.corpora import ACE2004, ACE2005, BC5CDR, GENIA, CoNLL2003, OntoNotes5
from sgtgeo.datasets.dataset import SpanGraphDataset

__all__ = ["ACE2004", "ACE2005", "BC5CDR", "GENIA", "CoNLL2003", "OntoNotes5", "SpanGraphDataset"]
