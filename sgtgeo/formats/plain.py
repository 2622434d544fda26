"""Plain text: a document a file, or a document a line. Neither is labelled."""

from collections.abc import Iterator

from sgtgeo.document import Document
from sgtgeo.formats.plumbing.source import Source


def read(source: Source) -> Iterator[Document]:
    yield Document(source.text(), labelled=False)


def read_lines(source: Source) -> Iterator[Document]:
    """Blank lines give documents too, so that the results line up with the file."""
    return (Document(line, labelled=False) for _, line in source.lines())
