from itertools import pairwise

from sgtgeo import Document
from sgtgeo.text import SplitBy, segment


def sentences(document, **options):
    text = segment(Document(document) if isinstance(document, str) else document, SplitBy(**options))
    return [text.text[text.starts[a] : text.ends[b - 1]] for a, b in pairwise(text.bounds)]
