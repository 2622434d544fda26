"""PubTator: a title line, an abstract line, then a line for each mention."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from sgtgeo.document import Document, Entity
from sgtgeo.formats.annotations.fitting import count_lost_meta, fitted_label
from sgtgeo.formats.annotations.mentions import Mention, Reading, build_document
from sgtgeo.formats.plumbing.source import Source, shown
from sgtgeo.formats.plumbing.tally import Tally
from sgtgeo.schema import CONCEPT_ID, LabelSource

_PASSAGE = re.compile(r"([^|\t]+)\|([ta])\|(.*)", re.DOTALL)
_TITLE_END = re.compile(r"(?:\n|(?<=[.!?]) )(?=.)", re.DOTALL)
_OFFSET = re.compile(r"\s*-?[0-9]{1,18}\s*")
# Each is spelled as a relation, which other tools pass over.
_SOURCES: dict[str, LabelSource] = {"NotLabelled": "none", "ModelOutput": "model", "PartlyLabelled": "partial"}
_CELL = re.compile(r"\S(?:[^\t\r\n]*\S)?")


@dataclass
class _Article:
    line: int
    id: str
    passages: dict[str, str] = field(default_factory=dict)
    mentions: list[Mention] = field(default_factory=list)
    size: int = 0
    label_source: LabelSource | None = None


def matches(source: Source) -> bool | None:
    lines = [line for line in source.head_lines if line.strip() and not line.startswith("#")]
    if not any(re.match(r"\w+\|[ta]\|" if index else _PASSAGE, line) for index, line in enumerate(lines[:3])):
        return False
    odd = sum(not (_PASSAGE.match(line) or "\t" in line) for line in lines)
    return not source.is_prose or odd <= len(lines) / 50 or None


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
        tally.add("id", "written with _ for characters that the format forbids", document.id, id != (document.id or id))
        text, breaks = re.subn(r"[\t\r\n]", " ", document.text)
        tally.add("document", "written with spaces for line breaks and tabs", document.id, breaks > 0)
        title_end = _TITLE_END.search(document.text)
        cut = title_end.start() if title_end else len(text)
        lines = [f"{id}|t|{text[:cut]}", f"{id}|a|{text[cut + 1 :]}"]
        for entity in document.entities:
            label = fitted_label(entity.label, r"[\t\r\n]|^\s|\s$", document, tally)
            cells = [id, entity.start, entity.end, text[entity.start : entity.end], label]
            lines.append("\t".join(map(str, cells + _last_cells(entity, document, tally))))
        lines += [f"{id}\t{word}\t-\t-" for word, source in _SOURCES.items() if source == document.label_source]
        tally.add("document", "not labelled, so marked NotLabelled", document.id, not document.labelled)
        yield "\n".join(lines) + "\n\n"


def _last_cells(entity: Entity, document: Document, tally: Tally) -> list[str]:
    """The concept id, and any further columns."""
    given = {CONCEPT_ID: [entity.meta.get(CONCEPT_ID)], "extra": entity.meta.get("extra")}
    held = {
        key: list(map(str, cells))
        for key, cells in given.items()
        if isinstance(cells, list) and all(type(cell) in (str, int) and _CELL.fullmatch(str(cell)) for cell in cells)
    }
    count_lost_meta(entity, held, document, tally)
    return held.get(CONCEPT_ID, ["-"]) + held.get("extra", [])


def _add_annotation(source: Source, number: int, line: str, article: _Article) -> None:
    cells = line.rstrip("\t ").split("\t")
    has_offset = [_OFFSET.fullmatch(cell) is not None for cell in cells[1:3]]
    is_relation = len(cells) >= 3 and cells[1][:1].isalpha() and (len(cells) <= 5 or not has_offset[1])
    if cells[0].strip() == article.id and len(cells) >= 5 and all(has_offset):
        concept, *extra = [cell.strip() for cell in cells[5:]] or [""]
        meta = {key: value for key, value in ((CONCEPT_ID, concept), ("extra", extra)) if value and value != "-"}
        pieces = ((int(cells[1]), int(cells[2])),)
        article.mentions.append(Mention(number, pieces, cells[4].strip(), cells[3], meta=meta))
    elif cells[2:] == ["-", "-"] and cells[1] in _SOURCES:
        article.label_source = _SOURCES[cells[1]]
    elif is_relation:
        source.count_labels(number, "relation", "left out")
    else:
        source.bad_mention(
            number,
            f"expected {shown(article.id)}, start, end, text and type separated by tabs, not {shown(line)}",
        )


def _document(source: Source, article: _Article) -> Document:
    title = article.passages.get("t", "")
    abstract = article.passages.get("a")
    text = f"{title} {abstract}" if abstract else title
    readings = [_gap_after_title(len(title), gap) for gap in (0, 2)]
    return build_document(
        source,
        article.line,
        text,
        article.mentions,
        readings=readings,
        label_source=article.label_source,
        may_be_unopened=True,
        id=article.id,
    )


def _gap_after_title(length: int, gap: int) -> Reading:
    """Offsets from a tool that put ``gap`` characters between title and abstract, instead of one."""
    return lambda offset: offset if offset < length + bool(gap) else offset + 1 - gap
