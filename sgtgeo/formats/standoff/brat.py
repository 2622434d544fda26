"""brat's standoff format: ``NAME.txt`` holds the text and ``NAME.ann`` its mentions."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import Any

from sgtgeo.corpus.labelled import is_gold
from sgtgeo.document import Document, Entity, Range
from sgtgeo.formats.annotations.fitting import count_lost_meta, fitted_label
from sgtgeo.formats.annotations.mentions import Mention, build_document, on_one_line
from sgtgeo.formats.plumbing.source import Source, shown
from sgtgeo.formats.plumbing.tally import Tally
from sgtgeo.schema import CONCEPT_ID, SOURCE_KEY, LabelSource
from sgtgeo.text.words import without_blanks

_RANGE = r"[0-9]{1,18} +[0-9]{1,18}"
_MENTION = re.compile(rf"T\S*[\t ]+(\S+)[\t ]+({_RANGE}(?: *; *{_RANGE})*)(?:[\t ](.*))?", re.DOTALL)
_KINDS = {
    "R": "relation",
    "*": "relation",
    "E": "event",
    "A": "attribute",
    "M": "attribute",
    "N": "concept id",
    "#": "note",
}
_OTHER = re.compile(r"[REAMN]\S*\t|[REAMN][0-9]+ |[*#]")
_FIELD = re.compile(
    r"(?P<kind>[AMN#])\S*[\t ]+(?P<name>\S+) +(?P<target>\S+)(?: +(?P<value>[^\t]+))?(?:\t(?P<text>.*))?", re.DOTALL
)
_CONCEPT_NAME, _NOTE = "concept_name", "note"
_DEVICE = re.compile(r"(?i)(con|prn|aux|nul|com[0-9]|lpt[0-9])(\.|$)")
_MAX_NAME_BYTES = 120
_REFERENCE = re.compile(r"[^\s:]+:\S+")
_LINE = re.compile(r"[^\n]+")
_SOURCE = re.compile(rf"(?m)^# {SOURCE_KEY} (people|partial|model) (\S+)")
CONFIGURATION = "annotation.conf"


def matches(source: Source) -> bool:
    return re.match(rf"T[0-9]+\t\S+ {_RANGE}[;\t]", source.head) is not None


def refuse_alone(source: Source) -> Iterator[Document]:
    raise source.error(None, "brat needs NAME.txt and NAME.ann side by side. Give their folder.")


def label_source(annotations: Path) -> LabelSource | None:
    """What the folder's configuration says of a file. brat has no line for a whole document."""
    configuration = annotations.parent / CONFIGURATION
    if not configuration.is_file():
        return None
    return _label_sources(configuration.resolve(), configuration.stat().st_mtime_ns).get(annotations.name)


@lru_cache(maxsize=1)
def _label_sources(configuration: Path, _modified: int) -> dict[str, LabelSource]:
    return {name: source for source, name in _SOURCE.findall(configuration.read_text("utf-8", "replace"))}


def read(text_source: Source, annotations: Source, stated: LabelSource | None) -> Document:
    text, mentions, size = text_source.text(), [], 0
    # A line may refer to a mention that comes later.
    fields: dict[str, dict[str, Any]] = {}
    others = []
    for number, line in annotations.lines():
        size += len(line)
        annotations.check_size(size, None)
        if match := _MENTION.fullmatch(line.lstrip(" \t")):
            mentions.append(_mention(number, match, text))
            fields[line.split()[0]] = mentions[-1].meta
        elif _OTHER.match(line.lstrip(" \t")):
            others.append((number, line.strip()))
        elif line.strip():
            annotations.bad_mention(
                number, f"expected T1, a tab, TYPE START END, a tab and the text, not {shown(line)}"
            )
    for number, line in others:
        if (match := _FIELD.fullmatch(line)) and match["target"] in fields:
            _add_field(fields[match["target"]], match)
        else:
            annotations.count(number, _KINDS[line[0]], "left out")
    # brat counts a byte order mark as a character of the text.
    document = build_document(
        annotations, None, text, mentions, readings=[lambda at: at - 1], label_source=stated, may_be_unopened=True
    )
    document.entities = [_unwrapped(entity, text) for entity in document.entities]
    return document


def _unwrapped(entity: Entity, text: str) -> Entity:
    """brat stores a mention that runs over a line break as fragments around the break."""
    pieces = [entity.pieces[0]]
    for start, end in entity.pieces[1:]:
        gap = pieces[-1][1], start
        if "\n" in text[slice(*gap)] and not without_blanks(text, (gap,)):
            start = pieces.pop()[0]
        pieces.append((start, end))
    return replace(entity, fragments=tuple(pieces) if len(pieces) > 1 else ())


def _wrapped(entity: Entity, text: str) -> tuple[Range, ...]:
    lines = (line.span() for piece in entity.pieces for line in _LINE.finditer(text, *piece))
    return without_blanks(text, tuple(lines)) or entity.pieces


def _add_field(meta: dict[str, Any], line: re.Match[str]) -> None:
    """Several values of one field are joined by bars, as PubTator joins concept ids."""
    if line["kind"] == "N":
        values = {CONCEPT_ID: line["value"], _CONCEPT_NAME: line["text"]}
    else:
        values = {_NOTE: line["text"]} if line["kind"] == "#" else {line["name"]: line["value"] or True}
    for key, value in values.items():
        if value:
            meta[key] = f"{meta[key]}|{value}" if key in meta and value is not True else value


def _mention(number: int, match: re.Match[str], text: str) -> Mention:
    pieces = [(int(start), int(end)) for start, end in map(str.split, match[2].split(";"))]
    quoted = (match[3] or "").rstrip("\t") or None
    # Fragments are listed, and quoted, in the order in which they were drawn.
    if pieces != sorted(pieces) and quoted == " ".join(text[start:end] for start, end in pieces):
        quoted = None
    return Mention(number, tuple(sorted(pieces)), match[1], quoted)


def files(documents: Iterable[Document], tally: Tally) -> Iterator[tuple[str, str]]:
    """The name and the content of each file of the folder."""
    labels, taken, sources = set(), set[str](), []
    attributes: dict[str, set[str]] = defaultdict(set)
    for number, document in enumerate(documents, 1):
        name = _file_name(document.id or f"document-{number}")
        while name.casefold() in taken:
            name += f"-{number}"
        taken.add(name.casefold())
        tally.add("id", "changed to give a safe and unique file name", document.id, name != (document.id or name))
        lines, field_lines = [], list[tuple[str, str]]()
        for index, entity in enumerate(document.entities, 1):
            label = fitted_label(entity.label, r"\s", document, tally)
            pieces = _wrapped(entity, document.text)
            offsets = ";".join(f"{start} {end}" for start, end in pieces)
            quoted = on_one_line(" ".join(document.text[start:end] for start, end in pieces))
            lines.append(f"T{index}\t{label} {offsets}\t{quoted}\n")
            labels.add(label)
            held = _held_fields(entity)
            count_lost_meta(entity, held, document, tally)
            field_lines += _field_lines(f"T{index}", held, attributes)
        lines += [f"{kind}{count}\t{rest}\n" for count, (kind, rest) in enumerate(field_lines, 1)]
        yield f"{name}.txt", document.text
        if document.labelled:
            yield f"{name}.ann", "".join(lines)
            sources += [] if is_gold(document) else [f"# {SOURCE_KEY} {document.label_source} {name}.ann"]
        else:
            tally.add("document", "not labelled, so written without an .ann file", document.id)
    declared = [
        f"{name}\tArg:<ENTITY>" + (f", Value:{'|'.join(sorted(values))}" if values else "")
        for name, values in sorted(attributes.items())
    ]
    sections = ["[entities]", *sorted(labels), "[relations]", "[events]", "[attributes]", *declared, *sources]
    yield CONFIGURATION, "\n".join(sections) + "\n"


def is_corpus(folder: Path) -> bool:
    """Whether a folder holds only what ``files`` writes."""
    own = (
        path.is_file() and (path.suffix in (".txt", ".ann") or path.name == CONFIGURATION) for path in folder.iterdir()
    )
    return (folder / CONFIGURATION).is_file() and all(own)


def _held_fields(entity: Entity) -> dict[str, Any]:
    """The fields that brat has a line for: an attribute is true or one word, and a note or a name is one line."""
    has_reference = _REFERENCE.fullmatch(str(entity.meta.get(CONCEPT_ID)))

    def fits(key: object, value: object) -> bool:
        if key == _NOTE or (key == _CONCEPT_NAME and has_reference):
            return isinstance(value, str) and on_one_line(value).strip() == value != ""
        is_word = isinstance(value, str) and value.split() == [value]
        return isinstance(key, str) and re.fullmatch(r"[\w-]+", key) is not None and (value is True or is_word)

    return {key: value for key, value in entity.meta.items() if fits(key, value)}


def _field_lines(target: str, held: dict[str, Any], attributes: dict[str, set[str]]) -> Iterator[tuple[str, str]]:
    """Each line's kind and what follows its id. ``attributes`` gains the values that the folder must declare."""
    rest = dict(held)
    if _REFERENCE.fullmatch(str(rest.get(CONCEPT_ID))):
        yield "N", f"Reference {target} {rest.pop(CONCEPT_ID)}\t{rest.pop(_CONCEPT_NAME, '')}"
    if _NOTE in rest:
        yield "#", f"AnnotatorNotes {target}\t{rest.pop(_NOTE)}"
    for name, value in rest.items():
        attributes[name].update([] if value is True else [value])
        yield "A", f"{name} {target}" + ("" if value is True else f" {value}")


def _file_name(id: str) -> str:
    name = re.sub(r"[^\w.-]|^[.-]|\.$", "_", id).encode()[:_MAX_NAME_BYTES].decode(errors="ignore")
    return f"_{name}" if _DEVICE.match(name) else name
