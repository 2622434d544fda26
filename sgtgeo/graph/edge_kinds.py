"""The table of the kinds of edge that a first pass can have. Each gives ``[2, num_edges]`` sources and targets."""

from collections.abc import Callable

import numpy as np

from sgtgeo.errors import SgtgeoError
from sgtgeo.graph.arrays import expand_ranges
from sgtgeo.graph.edges import EdgeRules, identical_pairs, nested_pairs, refuse_over
from sgtgeo.graph.first_pass import ScoredNodes, word_form
from sgtgeo.settings import Settings
from sgtgeo.text.segmentation import Ints

_SAME_ENDING_EACH_WAY = 4
# In a language whose words for "and" and "or" are not here, a list still has its commas.
_LIST_SEPARATORS = [word_form(word) for word in ", ; / & and or und oder et ou y e o en и или 、 ， 和 或".split()]  # noqa: SIM905


def identical(nodes: ScoredNodes, rules: EdgeRules) -> Ints:
    """From a span's twins."""
    pairs = identical_pairs(nodes, rules)
    return np.concatenate([pairs, pairs[::-1]], axis=1)


def outer(nodes: ScoredNodes, rules: EdgeRules) -> Ints:
    """From the spans around it."""
    return nested_pairs(nodes, rules)


def inner(nodes: ScoredNodes, rules: EdgeRules) -> Ints:
    """From the spans inside it."""
    return nested_pairs(nodes, rules)[::-1]


def last_word(nodes: ScoredNodes, rules: EdgeRules) -> Ints:
    """From the nearest likely spans that end in the same word, as "Orla Venn" and "Venn" do."""
    endings = np.unique(nodes.words.section[nodes.last] << 32 | nodes.words.form[nodes.last], return_inverse=True)[1]
    keys = endings * len(nodes) + np.arange(len(nodes))
    likely = np.sort(keys[nodes.is_likely])
    here, start, stop = (likely.searchsorted(key) for key in (keys, endings * len(nodes), (endings + 1) * len(nodes)))
    target, place = expand_ranges(
        np.maximum(start, here - _SAME_ENDING_EACH_WAY), np.minimum(stop, here + _SAME_ENDING_EACH_WAY + 1)
    )
    source = likely[place] % len(nodes)
    return np.array([source, target]).compress(nodes.are_unrelated(source, target), axis=1)


def in_list(nodes: ScoredNodes, rules: EdgeRules) -> Ints:
    """From the likely spans beside it in a list, with one or two words such as "," and "and" between them."""
    separates = np.append(np.isin(nodes.words.form, _LIST_SEPARATORS), [False, False])
    gap = separates[nodes.last + 1] * (1 + separates[nodes.last + 2])
    following = np.where(gap > 0, nodes.last + 1 + gap, -1)
    pairs = np.array(expand_ranges(nodes.first.searchsorted(following), nodes.first.searchsorted(following, "right")))
    pairs = np.concatenate([pairs, pairs[::-1]], axis=1)
    return pairs.compress((nodes.sentence[pairs[0]] == nodes.sentence[pairs[1]]) & nodes.is_likely[pairs[0]], axis=1)


def similar(nodes: ScoredNodes, rules: EdgeRules) -> Ints:
    """From the likely spans whose vectors are nearest to its own."""
    target, column = np.nonzero(nodes.nearest >= 0)
    return np.array([nodes.nearest[target, column], target])


def any_other(nodes: ScoredNodes, rules: EdgeRules) -> Ints:
    """From every other span of its section."""
    section = nodes.words.section[nodes.first]
    start, stop = section.searchsorted(section), section.searchsorted(section, "right")
    refuse_over(int((stop - start).sum()), rules.max_edges, "Lower section_words, set graph=sparse")
    target, source = expand_ranges(start, stop)
    return np.array([source, target]).compress(source != target, axis=1)


EDGE_KINDS: dict[str, Callable[[ScoredNodes, EdgeRules], Ints]] = {
    "identical": identical,
    "outer": outer,
    "inner": inner,
    "last_word": last_word,
    "list": in_list,
    "similar": similar,
    "any": any_other,
}
_OF_VARIANTS = {
    "sparse": ("identical", "outer", "inner"),
    "same": ("identical",),
    "nested": ("outer", "inner"),
    "full": ("any",),
    "none": (),
}


def edge_kinds(settings: Settings) -> tuple[str, ...]:
    """Those of the variant ``graph``, and under ``sparse`` also the ``extra_edges``."""
    extra = [name.strip() for name in (settings.extra_edges or "").split(",") if name.strip()]
    if unknown := [name for name in extra if name not in EDGE_KINDS]:
        raise SgtgeoError(
            f"settings: extra_edges: there is no kind {unknown[0]!r}. Give null, or some of: {', '.join(EDGE_KINDS)}."
        )
    return tuple(dict.fromkeys([*_OF_VARIANTS[settings.graph], *(extra if settings.graph == "sparse" else ())]))
