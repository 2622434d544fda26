"""PubTator: a title line, an abstract line, then a line for each mention."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from sgtgeo.document import Document
from sgtgeo.formats.fitting import continuous, count_lost_fields, fitted_label
from sgtgeo.formats.mentions import Mention, Reading, build_document
from sgtgeo.formats.source import Source, shown
from sgtgeo.formats.tally import Tally

_PASSAGE = re.compile(r"([^|\t]+)\|([ta])\|(.*)", re.DOTALL)
_TITLE_END = re.compile(r"(?:\n|(?<=[.!?]) )(?=.)", re.DOTALL)
_OFFSET = re.compile(r"\s*-?[0-9]{1,18}\s*")


@dataclass
class _Article:
    line: int
    id: str
    passages: dict[str, str] = field(default_factory=dict)
    mentions: list[Mention] = field(default_factory=list)
    size: int = 0


def matches(source: Source) -> bool:
    lines = [line for line in source.head_lines if line.strip() and not line.startswith("#")]
    return any(_PASSAGE.match(line) for line in lines[:3])


def read(source: Source) -> Iterator[Document]:
    article = None
    for number, line in source.lines():
        if passage := _PASSAGE.match(line):
            id, kind, text = passage[1].strip(), passage[2], passage[3].rstrip("\t")
            if article is None or id != article.id or kind == "t" or kind in article.passages:
                if article:
                    yield _document(source, article)
                article = _Article(number, id)
            article.passages[kind] = text
        elif not line.strip() or (line.startswith("#") and "\t" not in line):
            continue
        elif article is None:
            raise source.error(number, "expected a title line, ID|t|TITLE. If this is not PubTator, pass --from.")
        else:
            _add_annotation(source, number, line, article)
        article.size += len(line)
        source.check_size(article.size, article.line)
    if article:
        yield _document(source, article)


def write(documents: Iterable[Document], tally: Tally) -> Iterator[str]:
    """The first line or sentence becomes the title. Every character keeps its offset."""
    for number, document in enumerate(documents, 1):
        id = re.sub(r"[|\t\r\n]|^[\s#<{\[\ufeff]|\s$", "_", document.id or str(number))
        tally.add(
            "id",
            "written with _ for characters that the format forbids",
            document.id,
            id != (document.id or id),
        )
        text, breaks = re.subn(r"[\t\r\n]", " ", document.text)
        tally.add("document", "written with spaces for line breaks and tabs", document.id, breaks > 0)
        count_lost_fields(document, tally)
        title_end = _TITLE_END.search(document.text)
        cut = title_end.start() if title_end else len(text)
        lines = [f"{id}|t|{text[:cut]}", f"{id}|a|{text[cut + 1 :]}"]
        for entity in continuous(document, tally):
            label = fitted_label(entity.label, r"[\t\r\n]|^\s|\s$", document, tally)
            lines.append(f"{id}\t{entity.start}\t{entity.end}\t{text[entity.start : entity.end]}\t{label}\t-")
        yield "\n".join(lines) + "\n\n"


def _add_annotation(source: Source, number: int, line: str, article: _Article) -> None:
    cells = line.rstrip("\t ").split("\t")
    has_offset = [_OFFSET.fullmatch(cell) is not None for cell in cells[1:3]]
    is_relation = len(cells) >= 3 and cells[1][:1].isalpha() and (len(cells) <= 5 or not has_offset[1])
    if cells[0].strip() == article.id and len(cells) >= 5 and all(has_offset):
        article.mentions.append(Mention(number, ((int(cells[1]), int(cells[2])),), cells[4].strip(), cells[3]))
    elif not is_relation:
        source.bad_mention(
            number,
            f"expected {shown(article.id)}, start, end, text and type separated by tabs, not {shown(line)}",
        )


def _document(source: Source, article: _Article) -> Document:
    title = article.passages.get("t", "")
    abstract = article.passages.get("a")
    text = f"{title} {abstract}" if abstract else title
    readings = [_gap_after_title(len(title), gap) for gap in (0, 2)]
    return build_document(source, article.line, text, article.mentions, readings=readings, id=article.id)


def _gap_after_title(length: int, gap: int) -> Reading:
    """Offsets from a tool that put ``gap`` characters between title and abstract, instead of one."""
    return lambda offset: offset if offset < length + bool(gap) else offset + 1 - gap
