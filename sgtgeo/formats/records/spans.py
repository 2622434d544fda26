"""Records of a text and its spans, under whatever names: doccano's, spaCy's, Presidio's and the like."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

from sgtgeo.document import Document, Range
from sgtgeo.formats.plumbing.source import Source
from sgtgeo.formats.plumbing.tally import Tally
from sgtgeo.formats.records.jsonl import labels_beside_guesses, to_json, with_fields
from sgtgeo.formats.records.record import Record, Shape, looks_like_mentions, without_offsets
from sgtgeo.schema import as_ranges

SPAN_KEYS: tuple[str, ...] = (
    "entities",
    "label",
    "labels",
    "annotations",
    "spans",
    "ents",
    "entity_mentions",
    "mentions",
)
SPAN_KEYS += ("ner", "annotation", "extractions")
# doccano saves a text that nobody has opened with an empty one of these.
_DOCCANO_KEYS = SPAN_KEYS[:4]
# An empty one of these may well be a field of the user's own.
_WEAK_SPAN_KEYS = ("ner", "annotation")
OTHER_TEXT_KEYS = ("data", "full_text")
# These hold the text only beside spans.
_WEAK_TEXT_KEYS = ("sentence", "content")
SPACY_GROUP = "sc"
RESERVED = ("text", "tokens", "answer", "_input_hash", "_task_hash", "annotation_id", "annotator", *SPAN_KEYS)
"""The names that would change how a record is read, were a document's other fields written under them."""


def _spans(value: Any, text: str) -> list[Any] | None:
    """A field as a list of spans, if it is one or holds one."""
    if isinstance(value, dict):
        value = next((value[key] for key in ("entities", SPACY_GROUP) if key in value), None) or _by_type(value)
    if not isinstance(value, list):
        return None
    spans = [span for item in value for span in _flat(item)]
    # Other fields hold pairs of strings too, but hardly words of the text.
    is_named = any((named := without_offsets(span)) and named[0] in text for span in spans[:50])
    return spans if looks_like_mentions(spans) or is_named or spans == [] else None


def _flat(item: Any) -> list[Any]:
    """The spans of an item, with their offsets and type as plain fields."""
    if not isinstance(item, dict):
        return [item]
    if "extraction_class" in item:  # LangExtract
        place = item["char_interval"] if isinstance(item.get("char_interval"), dict) else {}
        fields = item["attributes"] if isinstance(item.get("attributes"), dict) else {}
        # Its words are the model's, and need not be those at its offsets.
        quoted = {} if place.get("start_pos") is not None else {"text": item.get("extraction_text")}
        return [fields | {"label": item["extraction_class"]} | quoted | place]
    if isinstance(points := item.get("points"), list) and all(isinstance(point, dict) for point in points):  # DataTurks
        labels = item["label"] if isinstance(item.get("label"), list) and item["label"] else [item.get("label")]
        ends = [{"end": end + 1} if type(end := point.get("end")) is int else {} for point in points]
        return [point | end | {"label": label} for point, end in zip(points, ends, strict=True) for label in labels]
    return [{key: value for key, value in item.items() if key != "kb_id" or value != ""}]


def _by_type(value: dict[str, Any]) -> list[Any] | None:
    """``{type: [name]}``, or CLUENER's ``{type: {name: [[first, last]]}}``."""
    spans: list[Any] = []
    for label, names in value.items():
        if isinstance(names, list) and all(isinstance(name, str) for name in names):
            spans += [[name, label] for name in names]
        elif isinstance(names, dict) and all(name and as_ranges(places) for name, places in names.items()):
            starts = ((name, start) for name, places in names.items() for start, _ in as_ranges(places) or [])
            spans += [
                {"start": start, "end": start + len(name), "label": label, "text": name} for name, start in starts
            ]
        else:
            return [] if value.get("entities", value.get(SPACY_GROUP)) == [] else None
    return spans if spans or not any(value.values()) else None


def _text_key(record: Record) -> str:
    others = (key for key in (*OTHER_TEXT_KEYS, *_WEAK_TEXT_KEYS) if isinstance(record.fields.get(key), str))
    return record.text_key if record.has_text else next(others, record.text_key)


def _fields(record: Record) -> dict[str, list[Any]]:
    text = str(record.fields.get(_text_key(record)))
    found = {key: _spans(record.fields[key], text) for key in SPAN_KEYS if key in record.fields}
    return {key: spans for key, spans in found.items() if spans is not None}


def _read(records: list[Record]) -> Document:
    (record,) = records
    if labels_beside_guesses(record):
        record = replace(record, fields=record.others("entities"))
    text_key = _text_key(record)
    text, found = record.text(text_key), _fields(record)
    key = next((key for key in found if found[key]), next(iter(found), record.first_key(*SPAN_KEYS)))
    if key in _WEAK_SPAN_KEYS and key in found and not _holds_mentions(record.source, key, found[key]):
        key = None
    # spaCy keeps flat entities in one field, and those that may nest in another.
    keys = [name for name in ("ents", "spans") if name in found] if key in ("ents", "spans") else [key]
    spans = [span for name in keys for span in (found[name] if name in found else record.annotations(name))]
    groups = record.fields.get("spans")
    if isinstance(groups, dict) and "spans" in keys:
        left = sum(bool(group) for name, group in groups.items() if name != SPACY_GROUP)
        record.source.count_labels(record.line, "span group", f"other than {SPACY_GROUP!r} left out", left)
    mentions = [] if record.source.options.text_only else record.mentions(spans, text)
    record.count_without_offsets(key, spans)
    if record.source.options.text_only and spans and not looks_like_mentions(spans):
        # Words by type may be a field of the user's own, such as a post's hashtags.
        keys = []
    splits = {name: ranges for name in ("sents", "tokens") if (ranges := _ranges(record.fields.get(name), text))}
    document = record.document(
        text,
        list(dict.fromkeys(mentions)) if len(keys) > 1 else mentions,
        label_source="model" if key == "extractions" else None,
        may_be_unopened=key in _DOCCANO_KEYS,
        id=record.id("id"),
        sentences=splits.get("sents"),
        words=splits.get("tokens"),
        meta=record.others("id", text_key, *keys, *splits),
        labelled=key is not None,
    )
    if found and key is None and not record.source.options.text_only:
        record.source.undecided.append(document)
    return document


def _holds_mentions(source: Source, key: str, spans: list[Any]) -> bool:
    """Whether any record so far has mentions in this field. The first that has makes the empty ones before it count."""
    if spans and not source.learnt.get(f"mentions in {key}"):
        source.learnt[f"mentions in {key}"] = True
        for document in source.undecided:
            if document.meta.get(key) == []:
                del document.meta[key]
                document.labelled = True
    return f"mentions in {key}" in source.learnt


def _matches(record: Record) -> bool:
    # An empty list in a column of plain values, such as a text's topics, is no list of spans.
    types = record.source.column_types
    return record.fields.keys() >= {"content", "annotation"} or any(
        spans or not re.fullmatch(r"\w+<\w+: \w+>", str(types.get(key))) for key, spans in _fields(record).items()
    )


SHAPE = Shape(_matches, _read)


def _ranges(value: Any, text: str) -> list[Range] | None:
    """spaCy's tokens or sentences, but for those of nothing but spaces."""
    if not isinstance(value, list) or not all(isinstance(item, dict) for item in value):
        return None
    ranges = as_ranges([[item.get("start"), item.get("end")] for item in value]) or []
    return [(start, end) for start, end in ranges if text[start:end].strip()]


def write_doccano(documents: Iterable[Document], tally: Tally) -> Iterator[str]:
    """For a sequence labelling project."""
    for document in documents:
        spans = [[int(entity.start), int(entity.end), entity.label] for entity in document.entities]
        yield span_line(document, "label", spans, tally)


def span_line(document: Document, key: str, spans: list[Any], tally: Tally) -> str:
    record = {"text": document.text} | ({key: spans} if document.labelled else {})
    return to_json(with_fields(record, document, RESERVED, tally)) + "\n"
