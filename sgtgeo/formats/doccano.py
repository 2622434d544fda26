"""doccano's JSON Lines exports, with or without relations."""

from collections.abc import Iterable, Iterator
from typing import Any

from sgtgeo.document import Document
from sgtgeo.formats.mentions import Mention, build_document, moved, unit_readings
from sgtgeo.formats.record import Record, looks_like_mentions

_KEYS = ("entities", "label", "labels", "annotations")


def matches(record: Record) -> bool:
    return any(looks_like_mentions(value) or value == [] for value in map(record.fields.get, _KEYS))


def read(records: Iterable[Record]) -> Iterator[Document]:
    for record in records:
        # Older versions call the text "data".
        old = record.text_key not in record.fields and isinstance(record.fields.get("data"), str)
        text = record.fields["data"] if old else record.text()
        key = next((key for key in _KEYS if looks_like_mentions(record.fields.get(key))), None)
        key = key or next((key for key in _KEYS if record.fields.get(key) == []), record.first_key(*_KEYS))
        mentions = _on_words(record, text, record.mentions(record.annotations(key)))
        meta = record.others("id", "data" if old else record.text_key, key)
        fields: dict[str, Any] = {"id": record.id("id"), "meta": meta, "labelled": key is not None}
        yield build_document(record.source, record.line, text, mentions, basis="unstated" if key else None, **fields)


def _on_words(record: Record, text: str, mentions: list[Mention]) -> list[Mention]:
    """doccano quotes no mention, and its browser may count UTF-16 units. Word boundaries tell which."""
    if all(_is_whole_words(text, mention) for mention in mentions):
        return mentions
    options = {tuple(moved(m, reading) for m in mentions) for reading in unit_readings(text, utf8=False)}
    fitting = [option for option in options if all(_is_whole_words(text, m) for m in option)]
    if len(fitting) != 1:
        return mentions
    changed = sum(before != after for before, after in zip(mentions, fitting[0], strict=True))
    record.source.count(record.line, "mention", "moved to the only offsets that fit whole words", changed)
    return list(fitting[0])


def _is_whole_words(text: str, mention: Mention) -> bool:
    start, end = mention.pieces[0]
    if not 0 <= start < end <= len(text) or text[start].isspace() or text[end - 1].isspace():
        return False
    rims = (text[at - 1 : at + 1] for at in (start, end) if 0 < at < len(text))
    return not any(rim.isalnum() and min(rim) < "\u2e80" for rim in rims)
