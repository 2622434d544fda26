"""The one table of formats. Detection, ``--from``, ``--to`` and the help all come from it."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Literal

from sgtgeo.document import Document
from sgtgeo.formats import html, plain
from sgtgeo.formats.columns import conll, conll2012, conll_writer, conllu, layout, webanno
from sgtgeo.formats.plumbing.source import Source
from sgtgeo.formats.plumbing.tally import Tally
from sgtgeo.formats.records import docbin, json_stream, jsonl, label_studio, lines, prodigy, spans, tokens
from sgtgeo.formats.records.record import Record, Shape
from sgtgeo.formats.standoff import bioc, brat, pubtator, xml
from sgtgeo.formats.tables import delimited, entity_table, mention_table, parquet


@dataclass(frozen=True)
class Format:
    """A format has ``read`` if its files hold documents, and ``records`` if they hold records of any shape.

    Attributes:
        extensions: What its files are called. The first format that lists an extension is the default for it.
        evidence: Whether the start of a file is positively this format; ``None`` if it may as well be plain text.
        shape: For a format that is a shape of record, in JSON or in a table.
        write: Yields the pieces of a file; for a ``folder``, the name and text of each file.
    """

    name: str
    extensions: tuple[str, ...] = ()
    evidence: Callable[[Source], bool | None] = lambda _: False
    read: Callable[[Source], Iterator[Document]] | None = None
    records: Callable[[Source], Iterator[Record]] | None = None
    shape: Shape | None = None
    write: Callable[[Iterable[Document], Tally], Iterator[str | bytes | tuple[str, str]]] | None = None
    kind: Literal["text", "binary", "folder"] = "text"


_JSON = (".jsonl", ".json", ".jsonlines", ".ndjson")
_CONLL = (".conll", ".iob", ".iob2", ".bio", ".bmes")

# Evidence and shapes are tried in this order.
_TABLE = [
    Format("jsonl", _JSON, json_stream.matches, records=json_stream.records, shape=jsonl.SHAPE, write=jsonl.write),
    Format("text", (".txt", ".md"), read=plain.read, write=plain.write),
    Format("lines", read=plain.read_lines),
    Format("html", (".html", ".htm"), html.matches, html.read, write=html.write),
    Format("pubtator", (".pubtator",), pubtator.matches, pubtator.read, write=pubtator.write),
    Format("brat", (".ann",), brat.matches, brat.refuse_alone, write=brat.files, kind="folder"),
    Format("bioc", (), bioc.is_xml, records=bioc.xml_records, shape=bioc.SHAPE),
    Format("xml", (".xml", ".xmi"), xml.matches, xml.read),
    Format("rasa", (), lines.is_rasa, records=lines.rasa_examples),
    Format("webanno", (), webanno.matches, webanno.read),
    Format("conll2012", (), conll2012.matches, conll2012.read),
    Format("conllu", (".conllu",), conllu.matches, conllu.read),
    Format("conll", _CONLL, layout.matches, conll.read, write=conll_writer.write),
    Format("csv", (".csv",), delimited.matches, None, delimited.records, mention_table.SHAPE, mention_table.write),
    Format("tsv", (".tsv",), records=delimited.records),
    Format("sentence-tags", (), lines.has_tagged_sentences, records=lines.tagged_sentences),
    Format("parquet", (".parquet",), parquet.matches, records=parquet.records, write=parquet.write, kind="binary"),
    Format("docbin", (".spacy",), docbin.matches, records=docbin.records, write=docbin.write, kind="binary"),
    Format("label-studio", shape=label_studio.SHAPE, write=label_studio.write),
    Format("prodigy", shape=prodigy.SHAPE, write=prodigy.write),
    Format("dygie", shape=tokens.DYGIE),
    *(Format(name, shape=tokens.SHAPE) for name in ("tokens", "genia", "spert", "gliner")),
    Format("doccano", shape=spans.SHAPE, write=spans.write_doccano),
    Format("spans", shape=spans.SHAPE),
    Format("entities", write=entity_table.write),
]
FORMATS = {format.name: format for format in _TABLE}
READ_FORMATS = tuple(format.name for format in _TABLE if format.read or format.records or format.shape)
WRITE_FORMATS = tuple(format.name for format in _TABLE if format.write)
EXTENSIONS = {extension: format for format in reversed(_TABLE) for extension in format.extensions}
