"""WebAnno TSV 3, as INCEpTION and WebAnno export it. A file is a document."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from sgtgeo.document import Document, Range
from sgtgeo.formats.annotations.mentions import UNTYPED, Mention, build_document
from sgtgeo.formats.plumbing.source import Source, shown
from sgtgeo.schema import CONCEPT_ID

_ROW = re.compile(r"[0-9]+-[0-9]+(?P<part>\.[0-9]+)?\t(?P<start>[0-9]{1,18})-(?P<end>[0-9]{1,18})\t")
_STACKED = re.compile(r"(?:\\.|[^|\\])+")
_VALUE = re.compile(r"((?:\\.|[^\\])*?)(?:\[([0-9]+)\])?")
_ESCAPES = {"t": "\t", "n": "\n", "r": "\r", "f": "\f", "b": "\b"}
_BUILT_IN = "de.tudarmstadt.ukp."
_TYPE_FEATURE = re.compile("(?i)value|label|type|category|tag|class")
# What stands between sentences is not stored, and spaces take its place. A wild offset must not fill memory.
_MAX_GAP = 10_000


@dataclass
class _Layer:
    """``column`` is that of its first feature."""

    name: str
    features: list[str]
    column: int

    @property
    def type_feature(self) -> int:
        plain = [i for i, name in enumerate(self.features) if name != "identifier" and not re.search("[.:]", name)]
        return next(iter([i for i in plain if _TYPE_FEATURE.fullmatch(self.features[i])] + plain), 0)


@dataclass
class _Sentence:
    lines: list[str] = field(default_factory=list)
    rows: list[tuple[int, re.Match[str], list[str]]] = field(default_factory=list)


def matches(source: Source) -> bool:
    return source.head.lstrip().startswith("#FORMAT=WebAnno TSV 3")


def read(source: Source) -> Iterator[Document]:
    layers, sentences = _parsed(source)
    # Of the built-in layers, the others are parts of speech, lemmas and the like.
    chosen = [
        layer
        for layer in layers
        if not layer.name.startswith(_BUILT_IN) or layer.name.endswith((".NamedEntity", ".Span"))
    ]
    source.count_labels(None, "layer", "other than of entities left out", len(layers) - len(chosen))
    pieces, splits, words = list[str](), list[Range](), list[Range]()
    mentions: dict[object, Mention] = {}
    length = units = 0
    for sentence in sentences:
        text, base = "\n".join(sentence.lines), int(sentence.rows[0][1]["start"])
        gap = base - units if 0 <= base - units <= _MAX_GAP else 1
        pieces += [" " * (gap - 1) + "\n" * bool(gap) if length else " " * gap, text]
        length += gap
        # The file counts UTF-16 units.
        offsets = [at for at, char in enumerate(text) for _ in range(1 + (char > "\uffff"))] + [len(text)]
        for number, row, cells in sentence.rows:
            start, end = int(row["start"]) - base, int(row["end"]) - base
            covered = text[offsets[start] : offsets[end]] if 0 <= start <= end < len(offsets) else None
            if covered is None or (covered.strip() and covered not in (cells[2], _unescaped(cells[2]))):
                raise source.error(number, f"{shown(cells[2])} is not at these offsets of its #Text. Export it again.")
            span = length + offsets[start], length + offsets[end]
            words += [span] * (not row["part"] and start < end)
            for key, mention in _mentions(number, span, cells, chosen):
                first = mentions.setdefault(key, mention)
                whole = min(first.pieces[0][0], span[0]), max(first.pieces[0][1], span[1])
                mentions[key] = replace(first, pieces=(whole,))
        splits += [(length, length + len(text))] * bool(text)
        length, units = length + len(text), base + len(offsets) - 1
        source.check_size(length, None)
    found = [mention for mention in mentions.values() if mention.pieces[0][0] < mention.pieces[0][1]]
    source.count_labels(None, "mention", "of no width left out", len(mentions) - len(found))
    source.count_labels(None, "mention", f"without a type labelled {UNTYPED}", sum(m.label == UNTYPED for m in found))
    yield build_document(source, None, "".join(pieces), found, may_be_unopened=True, sentences=splits, words=words)


def _parsed(source: Source) -> tuple[list[_Layer], list[_Sentence]]:
    layers, sentences, column, size = [], [_Sentence()], 3, 0
    for number, line in source.lines():
        source.check_size(size := size + len(line), None)
        if line.startswith("#T_SP="):
            if sentences[0].rows:
                raise source.error(number, "a layer is declared after the tokens. Give each document its own file.")
            name, *features = line.removeprefix("#T_SP=").rstrip().split("|")
            layers.append(_Layer(name, features or [""], column))
            column += len(layers[-1].features)
        elif line.startswith(("#T_RL=", "#T_CH=")):
            source.count_labels(number, "layer", "other than of entities left out")
        elif line.startswith("#Text="):
            sentences += [_Sentence()] * bool(sentences[-1].rows)
            sentences[-1].lines.append(_unescaped(line.removeprefix("#Text=")))
        elif (row := _ROW.match(line)) and len(cells := line.split("\t")) >= column:
            sentences[-1].rows.append((number, row, cells))
        elif line.strip() and not line.startswith("#"):
            raise source.error(number, f"expected a token with {column} columns, not {shown(line)}. Export it again.")
    return layers, [sentence for sentence in sentences if sentence.rows]


def _mentions(line: int, span: Range, cells: list[str], layers: list[_Layer]) -> Iterator[tuple[object, Mention]]:
    """The mentions on one token, each with what its other tokens share."""
    for layer in layers:
        if (cell := cells[layer.column + layer.type_feature].strip()) in ("_", ""):
            continue
        stacks = [_values(other) for other in cells[layer.column : layer.column + len(layer.features)]]
        for depth, (label, id) in enumerate(_values(cell)):
            meta = {
                CONCEPT_ID if name == "identifier" else name: stack[depth][0]
                for index, (name, stack) in enumerate(zip(layer.features, stacks, strict=True))
                if index != layer.type_feature
                and depth < len(stack)
                and stack[depth][0]
                and not re.search("[.:]", name)
            }
            label = label or (UNTYPED if layer.features != [""] else layer.name.rpartition(".")[2])
            yield (layer.name, id or (line, depth)), Mention(line, (span,), label, meta=meta)


def _values(cell: str) -> list[tuple[str, str | None]]:
    """The stacked values of a cell, each with the number that joins it to those on other tokens."""
    found = filter(None, map(_VALUE.fullmatch, _STACKED.findall(cell)))
    return [("" if value[1] in ("*", "_") else _unescaped(value[1]), value[2]) for value in found]


def _unescaped(text: str) -> str:
    return re.sub(r"\\(.)", lambda match: _ESCAPES.get(match[1], match[1]), text)
