"""``--errors``: every error as a row of a file."""

import csv
import io
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated

import typer

from sgtgeo.cli.writing import check_output
from sgtgeo.errors import SgtgeoError
from sgtgeo.formats.plumbing.output import destination, open_file
from sgtgeo.formats.records.jsonl import to_json
from sgtgeo.formats.tables.mention_table import guarded
from sgtgeo.metrics.listing import ErrorRow

ErrorList = Annotated[
    Path | None,
    typer.Option(
        "--errors",
        metavar="FILE",
        help="Also list every error, as .csv, .tsv or .jsonl, and show the commonest and other thresholds' scores.",
        readable=False,
    ),
]

_DELIMITERS = {"": ",", ".csv": ",", ".tsv": "\t", ".jsonl": None}


def check_outputs(errors: Path | None, html: Path | None, inputs: list[Path], *, overwrite: bool) -> None:
    """``check_output`` for ``--errors`` and ``--html``."""
    check_output("--html", html, inputs, overwrite=overwrite)
    check_output("--errors", errors, inputs, overwrite=overwrite)
    if errors and _extension(errors) not in _DELIMITERS:
        raise SgtgeoError(f"{errors}: the errors are written as .csv, .tsv or .jsonl. Give --errors such a name.")
    if errors and html and errors.resolve() == html.resolve():
        raise SgtgeoError(f"{errors}: --errors and --html name one file. Give each its own.")


def write_errors(path: Path, rows: Iterable[ErrorRow]) -> None:
    """Write the file whole or not at all."""
    text = io.StringIO()
    if delimiter := _DELIMITERS[_extension(path)]:
        table = csv.writer(text, delimiter=delimiter, quoting=csv.QUOTE_NONNUMERIC)
        table.writerows(map(guarded, row) for row in (ErrorRow._fields, *rows))
    else:
        text.writelines(f"{to_json(row._asdict())}\n" for row in rows)
    with open_file(destination(path)) as write:
        write(text.getvalue().encode(errors="backslashreplace"))


def _extension(path: Path) -> str:
    return Path(path.name.lower().removesuffix(".gz")).suffix
