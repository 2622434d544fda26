"""Web pages: the text that a browser shows in, one self-contained page with the entities drawn on the text out."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from html.parser import HTMLParser

from sgtgeo.document import Document
from sgtgeo.formats.plumbing.source import Source
from sgtgeo.formats.plumbing.tally import Tally
from sgtgeo.view import page

_START = re.compile(r"\s*(?:<\?xml[^>]*>\s*)?<(?:!doctype\s+html|html[\s>])", re.IGNORECASE)
_UNSEEN = re.compile("script|style|template|title|noscript|iframe|datalist|rp|rt|desc")
_VOID = re.compile("area|base|br|col|embed|hr|img|input|link|meta|param|source|track|wbr")
_BLOCK = re.compile(
    "address|article|aside|blockquote|body|button|caption|center|d[dlt]|details|dialog|div|fieldset|figcaption|figure"
    "|footer|form|h[1-6r]|header|legend|li|main|nav|[ou]l|option|p|pre|section|summary|table|t[dhr]|textarea"
)
# Elements whose end tag may be left out, and the start tags that then end them.
_ENDED_BY = {
    "p": _BLOCK.pattern,
    "li": "li",
    "option": "option",
    "tr": "tr",
    **dict.fromkeys(("td", "th"), "t[dhr]"),
    **dict.fromkeys(("dd", "dt"), "d[dt]"),
}
_HIDING_STYLE = re.compile(r"display\s*:\s*none|visibility\s*:\s*hidden", re.IGNORECASE)
_SPACES = re.compile("[ \t\n\r\f]+")
_RAISED = str.maketrans("0123456789", "⁰¹²³⁴⁵⁶⁷⁸⁹")


def matches(source: Source) -> bool:
    return not source.is_prose and _START.match(source.head) is not None


def read(source: Source) -> Iterator[Document]:
    parser = _VisibleText()
    try:
        parser.feed(source.text())
        parser.close()
    except AssertionError:
        raise source.error(parser.getpos()[0], "this markup is not HTML. Correct it, or pass --from text.") from None
    outcome = "read as its visible text, which the offsets point into; --from text keeps the markup"
    source.count(None, "page", outcome, source.options.format is None)
    yield Document("".join(parser.pieces))


def write(documents: Iterable[Document], tally: Tally) -> Iterator[str]:
    return page(documents)


class Flow:
    """Text as markup shows it: a run of spaces is one, and a ``gap`` is written only between two words."""

    def __init__(self) -> None:
        self.pieces, self.length, self.gap = list[str](), 0, ""

    def write(self, text: str, *, as_it_is: bool = False) -> None:
        for index, word in enumerate([text] if as_it_is else _SPACES.split(text)):
            self.gap = self.gap or " " * bool(index)
            if word:
                self.pieces += [self.gap * bool(self.pieces), word]
                self.length, self.gap = self.length + len(self.pieces[-2]) + len(word), ""


class _VisibleText(HTMLParser, Flow):
    """Blocks are set apart by a blank line, so that no sentence runs from one into the next."""

    def __init__(self) -> None:
        super().__init__()
        Flow.__init__(self)
        self._open: list[tuple[str, bool]] = [("", False)]
        self._depths: Counter[str] = Counter()

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        while (last := self._open[-1][0]) in _ENDED_BY and re.fullmatch(_ENDED_BY[last], tag):
            self.handle_endtag(last)
        given = dict(attrs)
        hides = _UNSEEN.fullmatch(tag) or "hidden" in given or _HIDING_STYLE.search(given.get("style") or "")
        hidden = self._open[-1][1] or bool(hides)
        if not hidden and tag == "br":
            self.gap = "\n\n" if "\n" in self.gap else "\n"
        elif not hidden and _BLOCK.fullmatch(tag):
            self.gap = "\n\n"
        if not _VOID.fullmatch(tag):
            self._open.append((tag, hidden))
            self._depths[tag] += 1

    def handle_endtag(self, tag: str) -> None:
        depth = self._depths[tag]
        while depth and self._depths[tag] == depth:
            closed, hidden = self._open.pop()
            self._depths[closed] -= 1
            if not hidden and _BLOCK.fullmatch(closed):
                self.gap = "\n\n"

    def handle_data(self, data: str) -> None:
        if self._open[-1][1]:
            return
        data = data.translate(_RAISED) if self._depths["sup"] else data
        self.write(data, as_it_is=bool(self._depths["pre"]))
