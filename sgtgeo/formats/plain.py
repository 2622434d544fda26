"""Plain text: a document a file, or a document a line. Neither is labelled."""

from collections.abc import Iterable, Iterator

from sgtgeo.document import Document
from sgtgeo.formats.annotations.unread import count_inline_marks
from sgtgeo.formats.plumbing.source import Source
from sgtgeo.formats.plumbing.tally import Tally


def read(source: Source) -> Iterator[Document]:
    text = source.text()
    if source.options.format is None:
        count_inline_marks(source, None, text)
    yield Document(text)


def write(documents: Iterable[Document], tally: Tally) -> Iterator[str]:
    """The texts alone, each ending in a line break."""
    return (document.text if document.text.endswith("\n") else f"{document.text}\n" for document in documents)


def read_lines(source: Source) -> Iterator[Document]:
    """Blank lines give documents too, so that the results line up with the file."""
    for number, line in source.lines(checked=False):
        with source.skipping():
            source.check_bytes(line, number)
            yield Document(line)
