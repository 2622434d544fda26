"""One text in several documents."""

import logging
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial, reduce
from hashlib import blake2b
from itertools import pairwise

from sgtgeo.document import Document, Entity

logger = logging.getLogger(__name__)

TEXT_KEY_BYTES = 16
# A correction may remove a type from a few texts, but hardly from this many and from nearly all that had it.
_MANY_TEXTS, _NEARLY_ALL = 5, 0.9


def text_key(text: str) -> bytes:
    """Equal for texts that differ only in white space, as a text and its tokenised copy do."""
    return blake2b(_squeezed(text).encode("utf-8", "surrogatepass"), digest_size=TEXT_KEY_BYTES).digest()


def merged(name: str, documents: Iterable[Document]) -> Iterator[Document]:
    """The documents, with one labelling for each text. What changes is logged.

    The last labelling counts, as a correction should. But if the later documents do not mark some type at all,
    they are another layer of annotation, and the earlier mentions of that type are kept beside theirs.

    Args:
        documents: People's labels, in a collection that can be read several times.
    """
    rows = [(text_key(d.text), _labelling(d), frozenset(e.label for e in d.entities)) for d in documents]
    last = {key: labelling for key, labelling, _ in rows}
    disputed = {key for key, labelling, _ in rows if labelling != last[key]}
    if not disputed:
        yield from documents
        return
    versions: dict[bytes, list[Document]] = defaultdict(list)
    for (key, _, _), document in zip(rows, documents, strict=True):
        if key in disputed:
            versions[key].append(document)
    first_types = {label for types in {key: types for key, _, types in reversed(rows)}.values() for label in types}
    carried = _unmarked_types([pair for own in versions.values() for pair in pairwise(own)], first_types)
    overruled = []
    for (key, labelling, _), document in zip(rows, documents, strict=True):
        if key not in disputed:
            yield document
        elif labelling == last[key]:
            yield reduce(partial(_with_types, carried), [*versions[key], document]) if carried else document
        else:
            overruled.append(document.id or document.text[:30])
    outcome = f"merged with a later one, which does not mark {', '.join(sorted(carried))} but" if carried else ""
    logger.warning(
        "%s: documents %s labels the same text differently: %d, such as %r",
        *(name, outcome or "left out because a later one", len(overruled), overruled[0]),
    )


def _unmarked_types(pairs: list[tuple[Document, Document]], first_types: set[str]) -> set[str]:
    """The types that the later document of each pair says nothing about. To give a span another type is to speak."""
    had, lost, added = Counter[str](), Counter[str](), set[str]()
    for earlier, later in pairs:
        before = _placed_in(later, earlier)
        had.update({entity.label for entity in before})
        lost.update(_types_elsewhere(before, later.entities).difference(entity.label for entity in later.entities))
        added |= _types_elsewhere(later.entities, before)
    if not any(later.entities for _, later in pairs):
        return set()
    fewest = 1 if added - first_types else _MANY_TEXTS
    return {label for label, count in lost.items() if count >= max(fewest, _NEARLY_ALL * had[label])}


def _types_elsewhere(entities: list[Entity], others: list[Entity]) -> set[str]:
    spans = {(other.start, other.end) for other in others}
    return {entity.label for entity in entities if (entity.start, entity.end) not in spans}


def _with_types(types: set[str], earlier: Document, later: Document) -> Document:
    missing = types.difference(entity.label for entity in later.entities)
    return replace(later, entities=[*later.entities, *(e for e in _placed_in(later, earlier) if e.label in missing)])


def _placed_in(target: Document, source: Document) -> list[Entity]:
    """The entities of ``source``, in a text that may differ from its own in white space."""
    if source.text == target.text:
        return source.entities
    places = dict(zip(*([i for i, c in enumerate(d.text) if not c.isspace()] for d in (source, target)), strict=True))
    moved = []
    for entity in source.entities:
        inside = ([places[i] for i in range(start, end) if i in places] for start, end in entity.pieces)
        if pieces := tuple((own[0], own[-1] + 1) for own in inside if own):
            fragments = pieces if len(pieces) > 1 else ()
            moved.append(replace(entity, start=pieces[0][0], end=pieces[-1][1], text="", fragments=fragments))
    return moved


def _labelling(document: Document) -> int:
    """Equal for documents with one ``text_key`` that mark the same mentions: their places ignore white space too."""
    marks, done, visible = [], 0, 0
    for entity in document.entities:
        visible, done = visible + len(_squeezed(document.text[done : entity.start])), entity.start
        marks.append((visible, _squeezed(entity.text), entity.label, len(entity.fragments)))
    return hash(tuple(marks))


def _squeezed(text: str) -> str:
    return "".join(text.split())
