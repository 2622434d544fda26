"""``read``: from paths or a table to a stream of documents."""

import os
import sys
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from io import BufferedReader
from itertools import chain
from pathlib import Path
from typing import Any, TypeVar

from sgtgeo.corpus.labelled import is_by_people
from sgtgeo.document import Document
from sgtgeo.errors import SgtgeoError
from sgtgeo.formats.annotations.labelling import in_their_file, refuse_unopened
from sgtgeo.formats.annotations.renaming import renamed
from sgtgeo.formats.columns import conll
from sgtgeo.formats.detection import detect, read_records, read_source
from sgtgeo.formats.options import BadInput, ReadOptions
from sgtgeo.formats.plumbing.buckets import as_path
from sgtgeo.formats.plumbing.files import File, find_files
from sgtgeo.formats.plumbing.source import Source
from sgtgeo.formats.plumbing.tally import Tally
from sgtgeo.formats.registry import FORMATS, READ_FORMATS
from sgtgeo.formats.standoff import brat
from sgtgeo.formats.tables import frames

T = TypeVar("T")

# The files and folders that this process has read, and whether without their labels, which `write` must not lose.
_read: dict[tuple[Path, bool], ReadOptions] = {}


def read(source: Any, **options: Any) -> Iterator[Document]:
    """Yield documents one at a time. What was repaired or left out is logged once, after the last.

    Args:
        source: A file, a folder, an ``s3://`` URL of either, ``"-"`` for standard input, or a list of those.
            Or a pandas ``DataFrame`` or a Hugging Face ``Dataset``.
        format: Overrides detection. This and all that follow are keyword arguments.
        encoding: For files without a byte order mark that are not UTF-8.
        text_column: The column or field with the text, if it is not called ``text``.
        id_column: The one with the id, if it is not called ``id``.
        tag_columns: The columns of tags, by name or counted from 1; several for nested mentions.
        tag_names: What the numbers in ``ner_tags`` stand for.
        sentences_per_document: How CoNLL without document markers is grouped.
        skip_bad_mentions: Skip mentions that don't fit the text, instead of stopping. It is then partly labelled.
        on_bad_record: Gets the error of each record that can't be read, which has ``file`` and ``line``.
            The record is skipped: a line of JSON, a row, or else the rest of the file.
        rename_types: A new name for each of these types. Mentions whose new name is empty are left out.
        empty_documents: ``"labelled"`` or ``"unlabelled"``: what every document without entities is,
            whatever the file says.
        checked: People have checked every document, so a model's output and partial labels count as theirs.
        text_only: Pass over the annotations, faulty ones too, as for tagging. No document is labelled.
        max_document_chars: Refuse a longer document, record or line.
        max_compression_ratio: Refuse a file that unpacks to more than this many times its size.
        max_json_depth: Refuse records that are nested deeper.

    Raises:
        SgtgeoError: At the call for a missing path or a bad option; for bad content, when it is reached.

    Example:
        >>> from sgtgeo import sample
        >>> [document.labelled for document in read([sample.UNSEEN, sample.DEV])][:2]
        [False, True]
    """
    chosen, tally = ReadOptions(**options), Tally()
    if chosen.text_only:
        chosen = replace(chosen, rename_types=None, empty_documents=None)
    _check_format(chosen, [name for name in READ_FORMATS if FORMATS[name].shape or not frames.is_table(source)])
    if frames.is_table(source):
        table = Source(type(source).__name__, chosen, tally)
        documents = in_their_file(table, read_records(table, frames.records(table, source)))
    else:
        paths = _paths(source)
        files = find_files(paths, chosen, tally)
        _read.update({(as_path(path).resolve(), chosen.text_only): chosen for path in paths})
        documents = chain.from_iterable(read_file(file, chosen, tally) for file in files)
    return _reported(renamed(_settled(documents, chosen, tally), chosen.rename_types, tally), tally)


def how_read(path: Path, *, text_only: bool) -> ReadOptions | None:
    """The options with which this process has read this file or folder, if it has."""
    place = path.resolve()
    if not (place.is_file() or (place.is_dir() and any(place.iterdir()))):
        return None
    roots = [(root, chosen) for (root, is_bare), chosen in list(_read.items()) if is_bare == text_only]
    return next(
        (chosen for root, chosen in roots[::-1] if place.is_relative_to(root) or root.is_relative_to(place)), None
    )


def has_unread_labels(path: Path) -> bool:
    """Whether this file or folder was read with ``text_only``, and holds people's labels."""
    if (given := how_read(path, text_only=True)) is None:
        return False
    # A fault that `text_only` passed over is one of the labels.
    faults: list[BadInput] = []
    return any(True for _ in labelled_by_people(path, given, faults)) or (bool(faults) and given.on_bad_record is None)


def labelled_by_people(path: Path, given: ReadOptions, faults: list[BadInput]) -> Iterator[Document]:
    """Those that people have labelled, read again in silence. ``faults`` gains the errors."""
    chosen, tally = replace(given, text_only=False, on_bad_record=faults.append), Tally()
    for file in find_files([path.resolve()], chosen, tally):
        yield from filter(is_by_people, read_file(file, chosen, tally))


def read_pairs(path: Path, **keywords: Any) -> Iterator[tuple[Document, Document]]:
    """Gold and predicted documents from CoNLL with a column for each. ``keywords`` are those of ``read``."""
    chosen, tally = ReadOptions(**keywords), Tally()
    _check_format(chosen, list(READ_FORMATS))

    def sides(file: File) -> Iterator[Document]:
        with _opened(file.path, file.extension, chosen, tally) as source:
            if detect(source).name != "conll":
                raise source.error(None, "only CoNLL holds both gold and predicted tags. Give GOLD and PREDICTED.")
            for number, (gold, predicted) in enumerate(conll.read_pairs(source), 1):
                gold.id = predicted.id = gold.id or f"{file.stem}-{number}"
                yield from (gold, predicted)

    documents = renamed(chain.from_iterable(map(sides, find_files([path], chosen, tally))), chosen.rename_types, tally)
    return _reported(zip(documents, documents, strict=True), tally)


def _check_format(chosen: ReadOptions, known: list[str]) -> None:
    if chosen.format is not None and chosen.format not in known:
        raise SgtgeoError(f"can't read this as {chosen.format!r}. Give --from one of {', '.join(known)}.")


def _paths(source: Any) -> list[Any]:
    if isinstance(source, dict):
        raise SgtgeoError("can't read a dictionary. If it holds a dataset's splits, choose one: dataset['train'].")
    paths = list(source) if isinstance(source, Iterable) and not isinstance(source, str) else [source]
    if hasattr(source, "read") or not all(isinstance(path, str | os.PathLike) for path in paths):
        raise SgtgeoError(f"can't read this {type(source).__name__}. Give paths, a DataFrame or a Dataset.")
    return paths


@contextmanager
def _opened(path: Path | None, extension: str, chosen: ReadOptions, tally: Tally) -> Iterator[Source]:
    with ExitStack() as stack:
        stream: Any = sys.stdin.buffer if path is None else stack.enter_context(path.open("rb"))
        if not hasattr(stream, "peek"):
            stream = BufferedReader(stream)
            stack.callback(stream.detach)
        yield Source("standard input" if path is None else str(path), chosen, tally, stream, extension)


def read_file(file: File, chosen: ReadOptions, tally: Tally) -> Iterator[Document]:
    """The documents of one of ``find_files``, before types are renamed and empty documents settled."""
    has_begun = False
    try:
        for document in _documents(file, chosen, tally):
            has_begun = True
            yield document
    except BadInput as error:
        if has_begun and chosen.on_bad_record:
            error.args = (f"{error} The rest of the file was not read.",)
        chosen.skip(error)


def _documents(file: File, chosen: ReadOptions, tally: Tally) -> Iterator[Document]:
    with _opened(file.path, file.extension, chosen, tally) as source:
        source.stem = file.stem
        format = FORMATS["text"] if file.is_plain or file.annotations else detect(source)
        if file.annotations and not chosen.text_only:
            with _opened(file.annotations, ".ann", chosen, tally) as annotations:
                documents = [brat.read(source, annotations, brat.label_source(file.annotations))]
        elif format.name in ("text", "html", "webanno", "xml"):
            documents = list(read_source(source, format))
        else:
            yield from _numbered(source, in_their_file(source, read_source(source, format)))
            return
    if len(documents) == 1:
        documents[0].id = documents[0].id or file.stem
    yield from _numbered(source, documents)


def _numbered(source: Source, documents: Iterable[Document]) -> Iterator[Document]:
    for number, document in enumerate(documents, 1):
        document.id = document.id or f"{source.stem}-{number + source.skipped}"
        yield document


def _settled(documents: Iterator[Document], chosen: ReadOptions, tally: Tally) -> Iterator[Document]:
    for document in documents:
        if chosen.empty_documents is not None:
            document.labelled = chosen.empty_documents == "labelled"
        yield document
    refuse_unopened(tally)


def _reported(documents: Iterator[T], tally: Tally) -> Iterator[T]:
    # A caller that stops early still hears of repairs to what it got. After an error, the error is enough.
    with suppress(GeneratorExit):
        yield from documents
    tally.report()
