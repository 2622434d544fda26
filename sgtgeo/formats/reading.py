"""``read``: find the files, detect each one's format, and stream its documents."""

import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import nullcontext
from itertools import groupby
from pathlib import Path
from typing import Any

from sgtgeo.document import Document
from sgtgeo.errors import SgtgeoError
from sgtgeo.formats import conll, genia, json_stream, jsonl, options, plain, pubtator
from sgtgeo.formats.decoding import text_chunks
from sgtgeo.formats.options import ReadOptions
from sgtgeo.formats.source import Source
from sgtgeo.formats.tally import Tally

READ_FORMATS = ("jsonl", "genia", "pubtator", "conll", "text", "lines")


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
    max_document_chars: int = options.MAX_DOCUMENT_CHARS,
    max_compression_ratio: int = options.MAX_COMPRESSION_RATIO,
    max_json_depth: int = options.MAX_JSON_DEPTH,
) -> Iterator[Document]:
    """Yield the documents of a file, or of several."""
    chosen = ReadOptions(
        format=format,
        encoding=encoding,
        text_column=text_column,
        tag_columns=tag_columns,
        tag_names=tag_names,
        sentences_per_document=sentences_per_document,
        skip_bad_mentions=skip_bad_mentions,
        max_document_chars=max_document_chars,
        max_compression_ratio=max_compression_ratio,
        max_json_depth=max_json_depth,
    )
    paths = [Path(source)] if isinstance(source, str | os.PathLike) else [Path(path) for path in source]
    for path in paths:
        if str(path) != "-" and not path.exists():
            raise SgtgeoError(f"{path}: no such file or folder. Check the path.")
    return _documents(paths, chosen)


def _documents(paths: list[Path], chosen: ReadOptions) -> Iterator[Document]:
    tally = Tally()
    for path in paths:
        with nullcontext(sys.stdin.buffer) if str(path) == "-" else path.open("rb") as stream:
            source = Source(str(path), chosen, tally, text_chunks(stream, str(path), chosen))
            if json_stream.matches(source):
                found = (
                    d
                    for m, g in groupby(
                        json_stream.records(source),
                        lambda r: genia if genia.matches(r) and not jsonl.matches(r) else jsonl,
                    )
                    for d in m.read(g)
                )
            else:
                found = next((m for m in (pubtator, conll) if m.matches(source)), plain).read(source)
            for number, document in enumerate(found, 1):
                document.id = document.id or f"{path.stem}-{number}"
                yield document
    tally.report()
