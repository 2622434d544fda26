"""Which mentions in a text are one name."""

from collections import defaultdict
from collections.abc import Sequence

from sgtgeo.text.abbreviations import definitions
from sgtgeo.text.segmentation import Segmentation
from sgtgeo.text.spelling import name_of
from sgtgeo.text.words import Range

Name = tuple[str, str]
"""A type and a ``name_of``."""


def names(text: Segmentation, mentions: Sequence[tuple[Sequence[Range], str]]) -> list[Name]:
    """A value for each mention, given as its pieces and its type, that is equal for the mentions of one name."""
    found = [(label, name_of(" ".join(text.text[a:b] for a, b in pieces))) for pieces, label in mentions]
    ending_at: dict[int, list[tuple[int, Name]]] = defaultdict(list)
    for (pieces, _), name in zip(mentions, found, strict=True):
        ending_at[pieces[-1][1]].append((pieces[0][0], name))
    long_forms: dict[Name, Name] = {}
    for short, long in definitions(text):
        abbreviation = name_of(text.text[text.starts[short[0]] : text.ends[short[1]]])
        for start, name in sorted(ending_at[text.ends[long[1]]], reverse=True):
            if start <= text.starts[long[0]]:
                long_forms.setdefault((name[0], abbreviation), name)
    return [long_forms.get(name, name) for name in found]
