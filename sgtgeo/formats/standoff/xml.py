"""XML other than BioC: a text with offsets (i2b2, MEDDOCAN, UIMA's XMI), or with its mentions inline (TEI)."""

import re
from collections.abc import Iterator
from typing import Any

from sgtgeo.document import Document
from sgtgeo.formats.annotations.mentions import UNTYPED, Mention, build_document, moved, utf16_reading
from sgtgeo.formats.html import Flow
from sgtgeo.formats.plumbing.source import Source, shown
from sgtgeo.formats.plumbing.xml_stream import elements
from sgtgeo.formats.records.record import Record
from sgtgeo.schema import CONCEPT_ID, span_keys

_DOCUMENT = re.compile("(?i)doc|document|tei")
_NAME = re.compile("(?i)(?:pers|place|org|geog)Name|name|rs|date|enamex|timex3?|numex|ne|entity")
_STYLE = re.compile(
    "(?i)hi|[abiuqwc]|pc|em|emph|strong|italic|bold|su[bp]|sc|span|seg|x?ref|ext-link|link|foreign|title|term|num"
    "|[lpc]b|br|choice|abbr|expan|ex|sic|corr|orig|reg|add|del|unclear|supplied|(?:fore|sur|role|add)name"
)
_SPANS = re.compile(r"(\d{1,18})[~-](\d{1,18})")
# UIMA's own types and INCEpTION's built-in layers: tokens, parts of speech and the like.
_BUILT_IN = re.compile("/uima/|/de/tudarmstadt/ukp/|textspan|syntax")


def matches(source: Source) -> bool:
    return not source.is_prose and re.match(r"\s*<(?:\?xml\s|TEI\b|xmi:XMI\b)", source.head) is not None


def read(source: Source) -> Iterator[Document]:
    root: Any = next(elements(source))
    if root.tag == "XMI":
        return _uima(source, root)
    marks = {node: fields for node in root.iter() if all(span_keys(fields := _span_fields(node))[:2])}
    if not (marks or any(node.tag == "TEXT" and not len(node) for node in root)):
        return _inline(source, root)
    documents = list(_standoff(source, root, marks))
    for node in marks:
        raise source.error(node.line, f"<{node.tag}> has offsets, but no <text> stands around it. Put the text there.")
    return iter(documents)


def _inline(source: Source, root: Any) -> Iterator[Document]:
    is_tei = root.tag.lower().startswith("tei")
    parts = {node: _Inline(node, is_tei) for node in [n for n in root if _DOCUMENT.fullmatch(n.tag)] or [root]}
    labels = sorted({mention.label for part in parts.values() for mention in part.mentions})
    if not (labels or is_tei):
        raise source.error(None, "this XML has no text with offsets or inline mentions. To tag it, pass --from text.")
    outcome = f"read with inline elements as the types {shown(labels)}; --rename-type drops any that is none"
    source.count_labels(None, "file", outcome, bool(labels))
    for node, part in parts.items():
        line, text = None if node is root else node.line, "".join(part.pieces)
        yield build_document(
            source, line, text, part.mentions, may_be_unopened=True, id=node.get("id"), labelled=bool(labels)
        )


def _uima(source: Source, root: Any) -> Iterator[Document]:
    if not (sofas := [node for node in root if node.tag == "Sofa" and "sofaString" in node.attrib]):
        raise source.error(None, "this XMI holds no text (sofaString). Export it again, with the text.")
    for sofa in sofas:
        text, id = sofa.get("sofaString"), sofa.get("{http://www.omg.org/XMI}id")
        # An offset of 0 may be left out.
        marks = [node for node in root if "end" in node.attrib and node.get("sofa", id) == id]
        kept = [n for n in marks if n.tag in ("NamedEntity", "Span") or not _BUILT_IN.search(n.namespace)]
        source.count_labels(None, "annotation", "of layers other than entities left out", len(marks) - len(kept))
        mentions = []
        for node in kept:
            fields = {CONCEPT_ID if key == "identifier" else key: value for key, value in _attributes(node).items()}
            label = fields.pop("value", None) or (UNTYPED if node.tag in ("NamedEntity", "Span") else node.tag)
            fields.pop("sofa", None)
            mentions += _mentions(source, node, {"begin": 0} | fields, label)
        reading = utf16_reading(text)
        yield build_document(source, None, text, [moved(m, reading) for m in mentions], may_be_unopened=True)


def _standoff(source: Source, node: Any, marks: dict[Any, dict[str, Any]]) -> Iterator[Document]:
    """A document for each outermost element with a text, as an attribute or a child. It takes its ``marks`` away."""
    texts = [child.text or "" for child in node if child.tag.lower() in ("text", "content") and not len(child)]
    if node in marks or not (texts or "text" in node.attrib):
        yield from (document for child in node for document in _standoff(source, child, marks))
        return
    own = [mark for mark in node.iter() if mark in marks]
    mentions = [mention for mark in own for mention in _mentions(source, mark, marks.pop(mark), mark.tag)]
    is_alone = any(child.tag == "TEXT" for child in node)
    yield build_document(
        source,
        None if is_alone else node.line,
        texts[0] if texts else node.get("text"),
        mentions,
        may_be_unopened=bool(texts),
        id=node.get("id"),
        labelled=len(node) > 1 or not is_alone,
    )


def _span_fields(node: Any) -> dict[str, Any]:
    fields = {"text": (node.text or "").strip()} | _attributes(node)
    fields |= {child.tag: child.text for child in node if child.text and not len(child)}
    if ranges := _SPANS.findall(fields.pop("spans", None) or fields.pop("charOffset", "")):
        # The DDI corpus's `charOffset` includes the last character.
        pieces = [[int(start), int(end) + ("charOffset" in node.attrib)] for start, end in ranges]
        fields |= {"start": pieces[0][0], "end": pieces[-1][1], "fragments": pieces}
        fields |= {"text": None} if pieces[1:] else {}
    return fields


def _mentions(source: Source, node: Any, fields: dict[str, Any], label: str) -> list[Mention]:
    typed = fields if span_keys(fields)[2] else fields | {"label": label}
    return [] if source.options.text_only else Record(source, node.line, {}).mentions([typed])


def _attributes(node: Any) -> dict[str, Any]:
    return {key: value for key, value in node.attrib.items() if value and not key.startswith("{")}


class _Inline(Flow):
    """An element's text, with runs of spaces as one and a blank line between blocks, and the mentions in it."""

    def __init__(self, root: Any, is_tei: bool) -> None:
        super().__init__()
        self.mentions, self._is_tei = list[Mention](), is_tei
        self._add(root, is_in_text=False)

    def _add(self, node: Any, *, is_in_text: bool) -> None:
        is_style = _STYLE.fullmatch(node.tag) is not None
        is_name = _NAME.fullmatch(node.tag) is not None or (is_in_text and not is_style and not self._is_tei)
        is_block = not (is_name or (is_style and (is_in_text or node.tag != "title")))
        is_break = node.tag in ("lb", "pb", "cb", "br") and node.get("break") != "no"
        self.gap = "\n\n" if is_block else self.gap or " " * is_break
        first, start = len(self.pieces), self.length
        has_text = not is_block or any((text or "").strip() for text in (node.text, *(child.tail for child in node)))
        self.write(node.text or "")
        for child in node[:1] if node.tag == "choice" else node:
            if child.tag != "teiHeader":
                self._add(child, is_in_text=has_text)
            self.write(child.tail or "")
        if is_name and self.length > start:
            fields = _attributes(node)
            key = span_keys(fields)[2]
            label = fields.pop(key) if key and not node.tag.endswith("Name") else node.tag
            pieces = ((start + len(self.pieces[first]), self.length),)
            self.mentions.append(Mention(node.line, pieces, label, meta=fields))
        self.gap = "\n\n" if is_block else self.gap
