"""One text in several documents."""

import logging
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from dataclasses import replace
from hashlib import blake2b

from sgtgeo.document import Document, Entity

logger = logging.getLogger(__name__)

TEXT_KEY_BYTES = 16


def text_key(text: str) -> bytes:
    """Equal for texts that differ only in white space, as a text and its tokenised copy do."""
    return blake2b(_squeezed(text).encode("utf-8", "surrogatepass"), digest_size=TEXT_KEY_BYTES).digest()


def merged(name: str, documents: Iterable[Document]) -> Iterator[Document]:
    """The documents, with one labelling for each text. What changes is logged.

    The last labelling counts, as a correction should. Only layers of annotation are joined: see ``_are_layers``.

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
    for (key, labelling, _), document in zip(rows, documents, strict=True):
        if key in disputed and not (versions[key] and _labelling(versions[key][-1]) == labelling):
            versions[key].append(document)
    final, joined = _settled(versions, {key: types for key, _, types in rows if key not in disputed}.values())
    earlier: dict[bool, list[str]] = defaultdict(list)
    for (key, labelling, _), document in zip(rows, documents, strict=True):
        if key in disputed and labelling != last[key]:
            earlier[key in joined].append(document.id or document.text[:30])
        else:
            yield replace(document, entities=_placed_in(document, final[key])) if key in joined else document
    if ids := earlier[True]:
        logger.warning(
            "%s: documents merged with a later one that marks other types in the same text: %d, such as %r",
            *(name, len(ids), ids[0]),
        )
    if ids := earlier[False]:
        lost = ", ".join(sorted(_types(d for own in versions.values() for d in own) - _types(final.values())))
        logger.warning(
            "%s: documents left out because a later one labels the same text differently: %d, such as %r%s",
            *(name, len(ids), ids[0], lost and f". None of these texts has {lost} any more"),
        )


def _settled(
    versions: dict[bytes, list[Document]], other_texts: Collection[frozenset[str]]
) -> tuple[dict[bytes, Document], set[bytes]]:
    """Each text's labelling, and the texts in which it joins layers. All second versions are judged as one, and so on.

    Args:
        other_texts: The types in each text that has only one labelling.
    """
    final, joined = {key: own[0] for key, own in versions.items()}, set[bytes]()
    for turn in range(1, max(map(len, versions.values()))):
        later = {key: own[turn] for key, own in versions.items() if turn < len(own)}
        are_layers = _are_layers(final, later, other_texts)
        for key, document in later.items():
            kept = _placed_in(document, final[key]) if are_layers else []
            final[key] = replace(document, entities=[*document.entities, *kept])
        joined = joined.union(later) if are_layers else joined.difference(later)
    return final, joined


def _are_layers(
    earlier: dict[bytes, Document], later: dict[bytes, Document], other_texts: Collection[frozenset[str]]
) -> bool:
    """Whether both sides have entities but share no type and no span, on at least half the texts with the old types."""
    old, new = _types(earlier[key] for key in later), _types(later.values())
    if not (old and new and old.isdisjoint(new)):
        return False
    # A few corrections may share no type with what they replace by chance, but a layer covers its corpus.
    repeated = sum(not old.isdisjoint(_types([document])) for document in earlier.values())
    return repeated >= sum(not old.isdisjoint(types) for types in other_texts) and all(
        {e.pieces for e in document.entities}.isdisjoint(e.pieces for e in _placed_in(document, earlier[key]))
        for key, document in later.items()
    )


def _types(documents: Iterable[Document]) -> set[str]:
    return {entity.label for document in documents for entity in document.entities}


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
