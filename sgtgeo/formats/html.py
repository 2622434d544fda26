"""One self-contained page with the entities drawn on the text."""

from collections.abc import Iterable, Iterator

from sgtgeo.document import Document
from sgtgeo.formats.plumbing.tally import Tally
from sgtgeo.view import page


def write(documents: Iterable[Document], tally: Tally) -> Iterator[str]:
    return page(documents)
