"""XML, parsed as it is read. No DTD is fetched, and a file that declares entities is refused."""

from collections.abc import Iterator
from typing import Any
from xml.etree.ElementTree import Element, ParseError, TreeBuilder

from sgtgeo.errors import first_line
from sgtgeo.formats.plumbing.source import Source

_MAX_DEPTH = 100


class Node(Element):
    """An element whose ``tag`` is without its ``namespace``."""

    line: int
    namespace: str


def elements(source: Source, name: str | None = None) -> Iterator[Node]:
    """Each element of this name as soon as it ends, and then the root without them."""
    # Imported where it is used, so that a machine without it can still train on other formats.
    from defusedxml import DefusedXmlException

    builder = _Builder(source, name)
    try:
        for index, chunk in enumerate(source.chunks()):
            source.check_size(builder.size, builder.line)
            builder.size += len(chunk)
            builder.parser.feed(chunk if index else chunk.lstrip())
            yield from builder.finished
            builder.finished.clear()
        root = builder.parser.close()
    except DefusedXmlException:
        cause = "the XML declares entities, which can expand without bound. Remove its <!ENTITY> lines."
        raise source.error(builder.line, cause) from None
    except (ParseError, UnicodeError) as error:
        cause = f"not valid XML ({first_line(error)}). Correct it, or export it again."
        raise source.error(builder.line, cause) from None
    yield from [*builder.finished, root]


class _Builder(TreeBuilder):
    """``size`` counts the characters fed since the last element was finished."""

    def __init__(self, source: Source, name: str | None) -> None:
        from defusedxml.ElementTree import DefusedXMLParser

        super().__init__(Node)
        self.parser = DefusedXMLParser(target=self)
        self._expat = self.parser.parser
        # A default that a DTD gives an attribute would be copied to every element.
        self._expat.specified_attributes = True
        self.finished, self.size = list[Node](), 0
        self._source, self._name, self._open = source, name, list[Node]()

    @property
    def line(self) -> int:
        return int(self._expat.CurrentLineNumber)

    def start(self, tag: str, attributes: dict[str, str]) -> Element:
        if len(self._open) > _MAX_DEPTH:
            raise self._source.error(self.line, f"the XML is nested over {_MAX_DEPTH} deep. Flatten it.")
        namespace, _, tag = tag.rpartition("}")
        node: Any = super().start(tag, attributes)
        node.line, node.namespace = self.line, namespace
        self._open.append(node)
        return node

    def end(self, _: str) -> Element:
        node = self._open.pop()
        super().end(node.tag)
        if node.tag == self._name and self._open:
            del self._open[-1][-1]
            self.finished.append(node)
            self.size = 0
        return node
