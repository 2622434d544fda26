"""The arguments and flags that every command which reads or writes documents shares."""

import functools
import inspect
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Annotated, Any

import typer

from sgtgeo.document import Document
from sgtgeo.errors import SgtgeoError
from sgtgeo.formats import read
from sgtgeo.formats.options import ReadOptions
from sgtgeo.formats.plumbing.buckets import as_path
from sgtgeo.formats.registry import READ_FORMATS

Reader = functools.partial[Iterator[Document]]
"""``read`` with the flags as its keywords. It checks at the call that all the files exist."""

FILES = typer.Argument(
    metavar="FILE",
    help="Files or folders, also as s3://URL; - is standard input.",
    show_default=False,
    parser=as_path,
)
Files = Annotated[list[Path], FILES]


def _flag(kind: Any, name: str, metavar: str | None, help: str) -> Any:
    return Annotated[kind, typer.Option(name, metavar=metavar, help=help, rich_help_panel="Reading")]


# Keyed by the arguments of `read`, whose defaults they take.
_FLAGS = {
    "format": _flag(str | None, "--from", "FORMAT", f"One of {', '.join(READ_FORMATS)}. Detected by default."),
    "encoding": _flag(str | None, "--encoding", "NAME", "For files that are not UTF-8, e.g. cp1252."),
    "text_column": _flag(str | None, "--text-column", "NAME", "The column or field with the text, if not 'text'."),
    "id_column": _flag(str | None, "--id-column", "NAME", "The column or field with the id, if not 'id'."),
    "rename_types": _flag(list[str] | None, "--rename-type", "OLD=NEW", "Rename a type; OLD= drops it. Repeatable."),
    "tag_columns": _flag(list[str] | None, "--tag-column", "COLUMN", "By name, or from 1. Repeat it for nested tags."),
    "tag_names": _flag(str | None, "--tag-names", "O,B-X,...", "What the numbers in 'ner_tags' stand for."),
    "sentences_per_document": _flag(int, "--sentences-per-document", "N", "For CoNLL without document markers."),
    "skip_bad_mentions": _flag(bool, "--skip-bad-mentions", None, "Count and skip mentions that don't fit the text."),
    "empty_documents": _flag(
        str | None, "--empty-documents", "KIND", "Read every document without entities as labelled, or unlabelled."
    ),
    "checked": _flag(bool, "--checked", None, "People have checked these files: count a model's output as theirs."),
    "max_document_chars": _flag(int, "--max-document-chars", "N", "Refuse a longer document."),
    "max_compression_ratio": _flag(int, "--max-compression-ratio", "N", "Refuse a file that unpacks to more."),
    "max_json_depth": _flag(int, "--max-json-depth", "N", "Refuse JSON that is nested deeper."),
}


def listed(files: list[Path]) -> str:
    """Files as a message names them."""
    return str(files[0]) + (f" and {len(files) - 1:,} more" if files[1:] else "")


def _renamings(assignments: list[str]) -> dict[str, str]:
    names: dict[str, str] = {}
    for assignment in assignments:
        old, equals, new = (part.strip() for part in assignment.partition("="))
        if not (old and equals):
            raise SgtgeoError(f"--rename-type takes OLD=NEW, or OLD= to drop a type, not {assignment!r}.")
        if names.setdefault(old, new) != new:
            raise SgtgeoError(f"--rename-type gives {old!r} two new names. Give it one.")
    return names


def with_reader_options(command: Callable[..., None]) -> Callable[..., None]:
    """Replace a command's parameter ``reader: Reader`` by the flags that configure it."""
    signature = inspect.signature(command, eval_str=True)
    defaults = inspect.signature(ReadOptions).parameters
    parameters = [parameter for parameter in signature.parameters.values() if parameter.name != "reader"]
    for name, flag in _FLAGS.items():
        default = None if defaults[name].default == () else defaults[name].default
        parameters.append(
            inspect.Parameter(f"read_{name}", inspect.Parameter.KEYWORD_ONLY, default=default, annotation=flag)
        )

    @functools.wraps(command)
    def wrapper(*arguments: Any, **keywords: Any) -> None:
        given = {name: keywords.pop(f"read_{name}", None) for name in _FLAGS}
        if given["tag_names"] is not None:
            given["tag_names"] = [name.strip() for name in given["tag_names"].split(",")]
        if given["rename_types"] is not None:
            given["rename_types"] = _renamings(given["rename_types"])
        options = {name: value for name, value in given.items() if value is not None}
        command(*arguments, reader=functools.partial(read, **options), **keywords)

    wrapper.__signature__ = signature.replace(parameters=parameters)  # type: ignore[attr-defined]
    wrapper.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return wrapper
