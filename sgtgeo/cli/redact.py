"""``sgtgeo redact``."""

import logging
import re
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from sgtgeo.cli.libraries import set_up_process
from sgtgeo.cli.options import (
    Assignments,
    Device,
    Model,
    Names,
    Patterns,
    Trees,
    Types,
    assigned,
    model_files,
    split_types,
)
from sgtgeo.cli.predict import Ray, Resume, SkipBadRecords, Workers, check_job, run_job
from sgtgeo.cli.reading import Files, Reader, with_reader_options
from sgtgeo.cli.writing import Out, Overwrite, To
from sgtgeo.entities.redaction import Redactor, without_quotes
from sgtgeo.serving.jobs.job import Job
from sgtgeo.serving.jobs.source import Source
from sgtgeo.serving.spec import ModelSpec


@with_reader_options
def redact(
    model: Model,
    files: Files,
    types: Types = None,
    replacement: Annotated[
        str, typer.Option("--with", metavar="type|pseudonym|mask", help="[PERSON], [PERSON 1], or a sign a character.")
    ] = "type",
    names: Names = None,
    patterns: Patterns = None,
    keep: Annotated[
        list[str] | None, typer.Option("--keep", metavar="FIELD", help="Pass on this field, or id. May be repeated.")
    ] = None,
    to: To = None,
    out: Out = None,
    overwrite: Overwrite = False,
    assignments: Assignments = None,
    trees: Trees = None,
    device: Device = None,
    workers: Workers = None,
    resume: Resume = False,
    skip_bad_records: SkipBadRecords = False,
    ray: Ray = None,
    *,
    reader: Reader,
) -> None:
    """Write the texts without their entities. A model misses some: measure how many with evaluate --redact."""
    # Messages name the files of "." without it, and then nothing would mark them as paths.
    files = [path if path.parts else path.absolute() for path in files]
    to = to or ("text" if out and out.suffix.lower() in (".txt", ".md") else None)
    source = Source(reader, files, skip_bad_records, keep or ())
    check_job(source, model_files(model, trees, names, patterns), out, to, ray, overwrite=overwrite or resume)
    redactor = Redactor(split_types(types), replacement, names=names, patterns=patterns)
    set_up = partial(_set_up, files)
    spec = ModelSpec.of(model, device=device, settings=assigned(assignments), trees=trees or (), set_up=set_up)
    _keep_out_of_log(files)
    job = Job(
        model=spec,
        source=source,
        out=out,
        to=to,
        workers=workers,
        resume=resume,
        overwrite=overwrite,
        redactor=redactor,
    )
    run_job(job, ray)


class _Discreet(logging.Filter):
    """Takes out of each message what it quotes, and the names of the input files, which are often people's."""

    def __init__(self, files: Sequence[Path]) -> None:
        super().__init__()
        self._numbers = {str(path): number for number, path in enumerate(files, 1)}
        paths = "|".join(map(re.escape, sorted(self._numbers.keys() - {"-"}, key=len, reverse=True)))
        self._path = re.compile(rf"(?<![^\s(])({paths or '(?!)'})(?:(/.*\.\w+(?=[:)]|$)|/[^:]*)|(?=[:,)]|\.?(?:\s|$)))")

    def filter(self, record: logging.LogRecord) -> bool:
        message = record.getMessage()
        shown = self._path.sub(lambda m: f"{'a file in ' if m[2] else ''}input {self._numbers[m[1]]}", message)
        shown = re.sub(r"(?<=input )(\d+):(?=\d)", r"\1, line ", shown)
        if (shown := without_quotes(shown)) != message and record.levelno >= logging.ERROR:
            shown += " (predict shows the names and quotes.)"
        record.msg, record.args = shown, ()
        return True


def _keep_out_of_log(files: Sequence[Path]) -> None:
    for handler in logging.getLogger("sgtgeo").handlers:
        handler.filters = [_Discreet(files)]


def _set_up(files: Sequence[Path]) -> None:
    set_up_process()
    _keep_out_of_log(files)
