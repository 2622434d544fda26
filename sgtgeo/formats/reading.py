"""``read``: from paths or a table to a stream of documents."""

import os
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, nullcontext, suppress
from itertools import chain
from pathlib import Path
from typing import Any, TypeVar

from sgtgeo.document import Document
from sgtgeo.errors import SgtgeoError
from sgtgeo.formats import options
from sgtgeo.formats.annotations.labelling import settled
from sgtgeo.formats.columns import conll
from sgtgeo.formats.detection import READ_FORMATS, RECORD_FORMATS, detect, read_records, read_source
from sgtgeo.formats.options import ReadOptions
from sgtgeo.formats.plumbing.decoding import text_chunks
from sgtgeo.formats.plumbing.files import File, find_files
from sgtgeo.formats.plumbing.source import Source
from sgtgeo.formats.plumbing.tally import Tally
from sgtgeo.formats.standoff import brat
from sgtgeo.formats.tables import frames

T = TypeVar("T")


def read(
    source: Any,
    *,
    format: str | None = None,
    encoding: str | None = None,
    text_column: str | None = None,
    tag_columns: Sequence[int] = (),
    tag_names: Sequence[str] = (),
    sentences_per_document: int = options.SENTENCES_PER_DOCUMENT,
    skip_bad_mentions: bool = False,
    empty_documents: str | None = None,
    text_only: bool = False,
    max_document_chars: int = options.MAX_DOCUMENT_CHARS,
    max_compression_ratio: int = options.MAX_COMPRESSION_RATIO,
    max_json_depth: int = options.MAX_JSON_DEPTH,
) -> Iterator[Document]:
    """Yield documents one at a time. What was repaired or left out is logged once, after the last.

    Args:
        source: A file, a folder, ``"-"`` for standard input, or a list of those. Or a pandas
            ``DataFrame`` or a Hugging Face ``Dataset``.
        format: Overrides detection.
        encoding: For files without a byte order mark that are not UTF-8.
        text_column: The column or field with the text, if it is not called ``text``.
        tag_columns: CoNLL's tag columns, counted from 1; several for nested mentions.
        tag_names: What the numbers in ``ner_tags`` stand for.
        sentences_per_document: How CoNLL without document markers is grouped.
        skip_bad_mentions: Count and skip mentions that don't fit the text, instead of stopping.
        empty_documents: ``"labelled"`` or ``"unlabelled"``: what every document without entities is,
            whatever the file says.
        text_only: Pass over the annotations, faulty ones too, as for tagging. No document is labelled.
        max_document_chars: Refuse a longer document, record or line.
        max_compression_ratio: Refuse gzip that unpacks to more than this many times its size.
        max_json_depth: Refuse records that are nested deeper.

    Raises:
        SgtgeoError: At the call for a missing path or a bad option; for bad content, when it is reached.

    Example:
        >>> from sgtgeo import sample
        >>> [document.labelled for document in read([sample.UNSEEN, sample.DEV])][:2]
        [False, True]
    """
    chosen = ReadOptions(
        format=format and format.lower().replace("_", "-"),
        encoding=encoding,
        text_column=text_column,
        tag_columns=tag_columns,
        tag_names=tag_names,
        sentences_per_document=sentences_per_document,
        skip_bad_mentions=skip_bad_mentions,
        empty_documents=None if text_only else empty_documents,
        text_only=text_only,
        max_document_chars=max_document_chars,
        max_compression_ratio=max_compression_ratio,
        max_json_depth=max_json_depth,
    )
    tally = Tally()
    known = RECORD_FORMATS if frames.is_table(source) else READ_FORMATS
    if chosen.format is not None and chosen.format not in known:
        raise SgtgeoError(f"can't read this as {format!r}. Give --from one of {', '.join(known)}.")
    if frames.is_table(source):
        records = frames.records(Source(type(source).__name__, chosen, tally), source)
        documents = _numbered(read_records(records, chosen.format), "row")
    else:
        files = find_files(_paths(source), chosen.format, tally)
        documents = chain.from_iterable(_read_file(file, chosen, tally) for file in files)
    return _reported(settled(documents, chosen, tally), tally)


def read_pairs(path: Path, **keywords: Any) -> Iterator[tuple[Document, Document]]:
    """Gold and predicted documents from CoNLL with a column for each. ``keywords`` are those of ``read``."""
    chosen, tally = ReadOptions(**keywords), Tally()

    def pairs(file: File) -> Iterator[tuple[Document, Document]]:
        with _opened(file.path, chosen, tally) as source:
            if detect(source, file.extension).lower() != "conll":
                raise source.error(None, "only CoNLL holds both gold and predicted tags. Give GOLD and PREDICTED.")
            for number, (gold, predicted) in enumerate(conll.read_pairs(source), 1):
                gold.id = predicted.id = gold.id or f"{file.stem}-{number}"
                yield gold, predicted

    return _reported(chain.from_iterable(map(pairs, find_files([path], chosen.format, tally))), tally)


def _paths(source: Any) -> list[Any]:
    if isinstance(source, dict):
        raise SgtgeoError("can't read a dictionary. If it holds a dataset's splits, choose one: dataset['train'].")
    paths = list(source) if isinstance(source, Iterable) and not isinstance(source, str) else [source]
    if hasattr(source, "read") or not all(isinstance(path, str | os.PathLike) for path in paths):
        raise SgtgeoError(f"can't read this {type(source).__name__}. Give paths, a DataFrame or a Dataset.")
    return paths


@contextmanager
def _opened(path: Path | None, chosen: ReadOptions, tally: Tally) -> Iterator[Source]:
    name = "standard input" if path is None else str(path)
    with nullcontext(sys.stdin.buffer) if path is None else path.open("rb") as stream:
        yield Source(name, chosen, tally, text_chunks(stream, name, chosen))


def _read_file(file: File, chosen: ReadOptions, tally: Tally) -> Iterator[Document]:
    with _opened(file.path, chosen, tally) as source:
        format = "text" if file.is_plain or file.annotations else detect(source, file.extension)
        if file.annotations and not chosen.text_only:
            with _opened(file.annotations, chosen, tally) as annotations:
                yield from _named(brat.read(source, annotations), file.stem)
        elif format == "text":
            yield from _named(read_source(source, format), file.stem)
        else:
            yield from _numbered(read_source(source, format), file.stem)


def _named(documents: Iterator[Document], id: str) -> Iterator[Document]:
    for document in documents:
        document.id = id
        yield document


def _numbered(documents: Iterator[Document], stem: str) -> Iterator[Document]:
    for number, document in enumerate(documents, 1):
        document.id = document.id or f"{stem}-{number}"
        yield document


def _reported(documents: Iterator[T], tally: Tally) -> Iterator[T]:
    # A caller that stops early still hears of repairs to what it got. After an error, the error is enough.
    with suppress(GeneratorExit):
        yield from documents
    tally.report()
