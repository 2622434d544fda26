"""BioC's XML, parsed a document at a time into the shape of BioC's JSON."""

import re
from collections.abc import Iterator
from typing import Any
from xml.etree.ElementTree import ParseError

from sgtgeo.errors import first_line
from sgtgeo.formats.plumbing.source import Source, shown
from sgtgeo.formats.records.record import Record

_START = re.compile(r"\s*<(?:\?xml\s|(?:!DOCTYPE\s+)?collection\b)")
_CHILDREN = {
    "": {"collection", "document"},
    "collection": {"document"},
    "document": {"passage", "annotation"},
    "passage": {"sentence", "annotation"},
    "sentence": {"annotation"},
    "annotation": {"location"},
}
_VALUES = ("id", "offset", "text", "infon")
# BioC itself has six levels.
_MAX_DEPTH = 32


def matches(source: Source) -> bool:
    return _START.match(source.head) is not None and (not source.is_prose or "<collection" in source.head)


def records(source: Source) -> Iterator[Record]:
    """No DTD is fetched, and a file that declares entities is refused."""
    # Imported where it is used, so that a machine without it can still train on other formats.
    from defusedxml import DefusedXmlException

    builder = _Builder(source)
    try:
        for index, chunk in enumerate(source.chunks()):
            source.check_size(builder.size, builder.line)
            builder.size += len(chunk)
            builder.parser.feed(chunk if index else chunk.lstrip())
            yield from builder.finished
            builder.finished.clear()
        builder.parser.close()
    except DefusedXmlException:
        raise source.error(
            builder.line,
            "the XML declares entities, which can expand without bound. Remove its <!ENTITY> lines.",
        ) from None
    except (ParseError, UnicodeError) as error:
        raise source.error(
            builder.line, f"not valid XML ({first_line(error)}). Correct it, or export it again."
        ) from None
    yield from builder.finished


class _Builder:
    """Takes the parser's events. ``size`` counts the characters fed since the last document ended."""

    def __init__(self, source: Source) -> None:
        from defusedxml.ElementTree import DefusedXMLParser

        self.finished: list[Record] = []
        self.size = 0
        self.parser = DefusedXMLParser(target=self)
        self._expat = self.parser.parser
        # A default that a DTD gives an attribute would be copied to every element.
        self._expat.specified_attributes = True
        self._source = source
        self._open: list[tuple[str, dict[str, Any]]] = [("", {})]
        self._text: list[str] = []

    @property
    def line(self) -> int:
        return int(self._expat.CurrentLineNumber)

    def start(self, tag: str, attributes: dict[str, str]) -> None:
        tag, parent = tag.rpartition("}")[2], self._open[-1][0]
        misplaced = (tag in _CHILDREN or not parent) and tag not in _CHILDREN.get(parent, ())
        if misplaced or parent in _VALUES or len(self._open) > _MAX_DEPTH:
            raise self._source.error(
                self.line,
                f"BioC has no element {shown(tag)} here. To read other XML as it is, pass --from text.",
            )
        kept: dict[str, str] = {key: attributes[key] for key in ("key", "offset", "length") if key in attributes}
        self._open.append((tag, {"line": self.line, **kept}))
        self._text.clear()

    def data(self, text: str) -> None:
        self._text.append(text)

    def end(self, _: str) -> None:
        tag, fields = self._open.pop()
        parent_tag, parent = self._open[-1]
        text = "".join(self._text)
        self._text.clear()
        if tag == "document":
            self.finished.append(Record(self._source, fields["line"], fields))
            self.size = 0
        elif tag == "infon":
            parent.setdefault("infons", {})[fields.get("key", "")] = text.strip()
        elif tag in _VALUES:
            parent[tag] = text if tag == "text" else text.strip()
        elif tag in _CHILDREN.get(parent_tag, ()) or tag == "relation":
            parent.setdefault(f"{tag}s", []).append(fields)
