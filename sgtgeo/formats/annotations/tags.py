"""Tag schemes. One rule reads IOB1, IOB2, IOE, BIOES, BILOU and BMES, so none needs naming."""

import re
from collections.abc import Iterable, Iterator, Sequence

from sgtgeo.formats.annotations.mentions import UNTYPED, Mention

NO_TAG = "_"
OUTSIDE = frozenset({"O", "o", "0", NO_TAG, "-"})
USUAL_TYPE = re.compile("PER(?:SON)?|LOC(?:ATION)?|ORG(?:ANI[SZ]ATION)?|GPE|MISC")
_TAG = re.compile(r"(?:O\|)*[BIESLUM]-\S.*|[BIES]", re.IGNORECASE | re.ASCII)
STACKED = re.compile(r"\|(?=[BIESLU]-|O(?:\||$))")
_MISSPELT = re.compile(r"^[BIESLUbieslu][-_ .:]|[-_][BIESLU]$")


def is_tag(tag: str) -> bool:
    return tag in OUTSIDE or _TAG.fullmatch(tag) is not None


def are_bare_types(tags: Iterable[str]) -> bool:
    """Whether a sample of tags follows the IO scheme without prefixes: ``O``, ``PER``, ``PER``, ``O``."""
    distinct = set(tags)
    types = distinct - OUTSIDE
    return (
        not distinct.isdisjoint("O0")
        and bool(types)
        and all(tag[:1].isalpha() and not is_tag(tag) and not _MISSPELT.search(tag) for tag in types)
    )


def prefix_first(tag: str) -> str:
    """``B-PER`` for ``PER-B`` or ``PER_B``, as Korean corpora write it."""
    return tag if is_tag(tag) else re.sub(r"^(\w\w+)[-_]([BIES])$", r"\2-\1", tag)


def with_prefix(bare: str) -> str:
    return bare if is_tag(bare) or _MISSPELT.search(bare) else f"I-{bare}"


def tagged_mentions(line: int, tags: Sequence[str]) -> Iterator[Mention]:
    """The mentions in one sentence's tags, which passed ``is_tag``. ``B-X|I-Y`` stacks nested ones."""
    if OUTSIDE.issuperset(tags):
        return
    open_at: dict[int, tuple[int, str]] = {}
    for index, stack in enumerate([*tags, "O"]):
        if not open_at and stack in OUTSIDE:
            continue
        before, open_at = open_at, {}
        for depth, tag in enumerate([] if stack in OUTSIDE else STACKED.split(stack)):
            if tag == "O":
                continue
            prefix, label = tag[0].upper(), tag[2:] or UNTYPED
            continues = prefix in "IMEL" and depth in before and before[depth][1] == label
            start = before.pop(depth)[0] if continues else index
            if prefix in "ELSU":
                yield Mention(line, ((start, index + 1),), label)
            else:
                open_at[depth] = start, label
        for start, label in before.values():
            yield Mention(line, ((start, index),), label)
