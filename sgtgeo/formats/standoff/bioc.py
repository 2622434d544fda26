"""BioC documents, from JSON or XML: passages at offsets, and annotations over them."""

import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from sgtgeo.document import Document
from sgtgeo.formats.annotations.mentions import (
    UNTYPED,
    Mention,
    check_total_size,
    fits,
    moved,
    unit_readings,
)
from sgtgeo.formats.plumbing.source import Source, shown
from sgtgeo.formats.plumbing.xml_stream import elements
from sgtgeo.formats.records.record import Record, Shape
from sgtgeo.schema import CONCEPT_ID, first_key, whole_number

# Spaces fill the gap before a passage, so that offsets stay the file's. A wild offset must not fill memory.
_MAX_GAP = 10_000
_CONCEPT_KEYS = (CONCEPT_ID, "identifier", "Identifier", "MESH")
_XML = re.compile(r"(?s)\s*+(?:<[?!](?:[^>\[]|\[[^\]]*+\])*+>\s*+)*+<(?:collection\b|document\b.*?<passage\b)")
_VALUES = ("id", "offset", "text", "infon")
_CHILDREN = {
    "collection": (),
    "document": ("passage", "annotation"),
    "passage": ("sentence", "annotation"),
    "sentence": ("annotation",),
    "annotation": ("location",),
    "location": (),
}

SHAPE = Shape(lambda record: record.has_list("passages") and not record.has_text, lambda group: _document(group[0]))


def is_xml(source: Source) -> bool:
    return _XML.match(source.head) is not None


def xml_records(source: Source) -> Iterator[Record]:
    """Each document in the shape of BioC's JSON."""
    for node in elements(source, "document"):
        fields = _as_json(source, node)
        if node.tag == "document":
            yield Record(source, node.line, fields)


def _as_json(source: Source, node: Any) -> dict[str, Any]:
    fields = {"line": node.line} | {key: node.get(key) for key in ("offset", "length") if key in node.attrib}
    for child in node:
        if child.tag in _CHILDREN.get(node.tag, ()) or child.tag == "relation":
            fields.setdefault(f"{child.tag}s", []).append(_as_json(source, child))
        elif child.tag in _CHILDREN or (child.tag in _VALUES and len(child)):
            odd = child[0] if child.tag in _VALUES else child
            raise source.error(odd.line, f"BioC has no element {shown(odd.tag)} here. Correct it, or pass --from.")
        elif child.tag == "infon":
            fields.setdefault("infons", {})[child.get("key", "")] = (child.text or "").strip()
        elif child.tag in _VALUES:
            fields[child.tag] = child.text or "" if child.tag == "text" else (child.text or "").strip()
    return fields


def _document(document: Record) -> Document:
    if document.first_key("passages", "infons", "line") is None:
        raise document.error("no 'documents' or 'passages' in this record. Add them, or pass another --from.")
    mentions, parts = _mentions(document), []
    for passage in _children(document, "passages"):
        sentences = _children(passage, "sentences")
        for part in (passage, *sentences):
            part.source.count_labels(part.line, "field", "of passages left out", len(_infons(part)))
        if sentences and not passage.fields.get("text"):
            parts += sentences
            mentions += _mentions(passage)
        else:
            parts.append(passage)
            mentions += [mention for sentence in sentences for mention in _mentions(sentence)]
    pieces, length = [], 0
    for part in parts:
        start, text, placed = _place(part, length)
        if text:
            pieces += [" " * (start - length), text]
            length = start + len(text)
            document.source.check_size(length, document.line)
        mentions += placed
    text = "".join(pieces)
    return document.document(text, mentions, may_be_unopened=True, id=document.id("id"), meta=_infons(document))


def _place(part: Record, length: int) -> tuple[int, str, list[Mention]]:
    """Where a passage or sentence starts after ``length`` characters, its text, and its mentions there."""
    stated, text = whole_number(part.fields.get("offset")), part.fields.get("text") or ""
    if stated is None or not isinstance(text, str):
        raise part.error(
            "a passage or sentence needs a whole number as its offset and a string as its text. Correct it."
        )
    natural = length + bool(length)
    base, local = stated, _shifted(_mentions(part), -stated)
    check_total_size(part.source, part.line, text, local)
    if local and not text:
        text = _from_quotes(local)
        part.source.count(part.line, "passage", "without text read as its mentions, with spaces between them")
    elif not all(fits(text, mention) for mention in local):
        base, repaired = _best_reading(text, local, stated, natural)
        count = sum(before != after for before, after in zip(local, repaired, strict=True))
        part.source.count_labels(part.line, "mention", "placed by the only passage offset or unit that fits", count)
        local = repaired
    start = stated if length <= stated <= length + _MAX_GAP and base != natural else natural
    return start, text, _shifted(local, start)


def _best_reading(text: str, local: list[Mention], stated: int, natural: int) -> tuple[int, list[Mention]]:
    """The offset that the annotations really count from, and the mentions within the passage."""
    bases: dict[tuple[Mention, ...], int] = {}
    for reading in (int, *unit_readings(text)):
        for base in (stated, natural, 0):
            bases.setdefault(tuple(moved(m, reading) for m in _shifted(local, stated - base)), base)
    fitting = {option: sum(fits(text, mention) for mention in option) for option in bases}
    most = max(fitting.values())
    best = [option for option in bases if fitting[option] == most]
    return (bases[best[0]], list(best[0])) if len(best) == 1 else (stated, local)


def _from_quotes(mentions: list[Mention]) -> str:
    characters: list[str] = []
    for mention in sorted(mentions, key=lambda mention: mention.pieces):
        position = 0
        for start, end in mention.pieces:
            quoted = (mention.text or "")[position : position + end - start]
            position += end - start + 1
            if quoted and 0 <= start <= len(characters) + _MAX_GAP:
                characters += " " * (start - len(characters))
                characters[start : start + len(quoted)] = quoted
    return "".join(characters)


def _mentions(parent: Record) -> list[Mention]:
    if parent.has_list("relations"):
        parent.source.count_labels(parent.line, "relation", "left out", len(parent.fields["relations"]))
    mentions = []
    for annotation in _children(parent, "annotations"):
        source, line, infons = annotation.source, annotation.line, _infons(annotation)
        if infons.get("CompositeRole") == "IndividualMention":
            source.count_labels(line, "part", "of composite mentions left out in favour of the whole")
            continue
        locations, text = annotation.items("locations", dict), annotation.fields.get("text")
        numbers = [(whole_number(at.get("offset")), whole_number(at.get("length"))) for at in locations]
        pieces = sorted((start, start + size) for start, size in numbers if start is not None and size is not None)
        if not pieces or len(pieces) < len(locations) or not isinstance(text, str | None):
            source.bad_mention(line, f"annotation {shown(text)} needs a location with an offset and a length")
            continue
        source.count_labels(line, "annotation", f"without a type labelled {UNTYPED}", not infons.get("type"))
        concept = first_key(infons, _CONCEPT_KEYS)
        meta = {CONCEPT_ID if key == concept else key: value for key, value in infons.items() if key != "type"}
        mentions.append(Mention(line, tuple(pieces), str(infons.get("type") or UNTYPED), text or None, meta=meta))
    return mentions


def _shifted(mentions: list[Mention], by: int) -> list[Mention]:
    return [replace(m, pieces=tuple((start + by, end + by) for start, end in m.pieces)) for m in mentions]


def _children(parent: Record, key: str) -> list[Record]:
    return [
        Record(parent.source, whole_number(fields.get("line")) or parent.line, fields)
        for fields in parent.items(key, dict)
    ]


def _infons(record: Record) -> dict[str, Any]:
    infons = record.fields.get("infons")
    return infons if isinstance(infons, dict) else {}
