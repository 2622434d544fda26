"""brat's standoff format: ``NAME.txt`` holds the text and ``NAME.ann`` its mentions."""

import re
from collections.abc import Iterable, Iterator

from sgtgeo.document import Document
from sgtgeo.formats.fitting import count_lost_fields, fitted_label
from sgtgeo.formats.mentions import Mention, build_document, on_one_line
from sgtgeo.formats.source import Source, shown
from sgtgeo.formats.tally import Tally

_RANGE = r"[0-9]{1,18} +[0-9]{1,18}"
_MENTION = re.compile(rf"T\S*[\t ]+(\S+)[\t ]+({_RANGE}(?: *; *{_RANGE})*)(?:[\t ](.*))?", re.DOTALL)
# Relations, events, attributes, normalisations, equivalences and notes.
_OTHER = re.compile(r"[REAMN]\S*\t|[REAMN][0-9]+ |[*#]")
_DEVICE = re.compile(r"(?i)(con|prn|aux|nul|com[0-9]|lpt[0-9])(\.|$)")
_MAX_NAME_BYTES = 120


def matches(source: Source) -> bool:
    return re.match(rf"T[0-9]+\t\S+ {_RANGE}[;\t]", source.head) is not None


def read(text_source: Source, annotations: Source) -> Iterator[Document]:
    text, mentions, size = text_source.text(), [], 0
    for number, line in annotations.lines():
        size += len(line)
        annotations.check_size(size, None)
        if match := _MENTION.fullmatch(line.lstrip(" \t")):
            mentions.append(_mention(number, match, text))
        elif line.strip() and not _OTHER.match(line.lstrip(" \t")):
            annotations.bad_mention(
                number, f"expected T1, a tab, TYPE START END, a tab and the text, not {shown(line)}"
            )
    # brat counts a byte order mark as a character of the text.
    yield build_document(annotations, None, text, mentions, readings=[lambda offset: offset - 1])


def _mention(number: int, match: re.Match[str], text: str) -> Mention:
    pieces = [(int(start), int(end)) for start, end in map(str.split, match[2].split(";"))]
    quoted = (match[3] or "").rstrip("\t") or None
    # Fragments are listed, and quoted, in the order in which they were drawn.
    if pieces != sorted(pieces) and quoted == " ".join(text[start:end] for start, end in pieces):
        quoted = None
    return Mention(number, tuple(sorted(pieces)), match[1], quoted)


def files(documents: Iterable[Document], tally: Tally) -> Iterator[tuple[str, str]]:
    """The name and the content of each file of the folder."""
    labels, taken = set(), set[str]()
    for number, document in enumerate(documents, 1):
        name = _file_name(document.id or f"document-{number}")
        while name.casefold() in taken:
            name += f"-{number}"
        taken.add(name.casefold())
        tally.add("id", "changed to give a safe and unique file name", document.id, name != (document.id or name))
        count_lost_fields(document, tally)
        lines = []
        for index, entity in enumerate(document.entities, 1):
            label = fitted_label(entity.label, r"\s", document, tally)
            pieces = entity.fragments or [(entity.start, entity.end)]
            offsets = ";".join(f"{start} {end}" for start, end in pieces)
            quoted = on_one_line(" ".join(document.text[start:end] for start, end in pieces))
            lines.append(f"T{index}\t{label} {offsets}\t{quoted}\n")
            labels.add(label)
        yield f"{name}.txt", document.text
        yield f"{name}.ann", "".join(lines)
    yield (
        "annotation.conf",
        "\n".join(["[entities]", *sorted(labels), "[relations]", "[events]", "[attributes]", ""]),
    )


def _file_name(id: str) -> str:
    name = re.sub(r"[^\w.-]|^[.-]|\.$", "_", id).encode()[:_MAX_NAME_BYTES].decode(errors="ignore")
    return f"_{name}" if _DEVICE.match(name) else name
