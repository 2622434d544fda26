"""``sgtgeo redact``."""

import logging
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
from sgtgeo.entities.messages import discreet
from sgtgeo.entities.redaction import Redactor
from sgtgeo.errors import SgtgeoError
from sgtgeo.formats.registry import FORMATS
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
    # Other commands refuse these extensions, since the text alone would lose their entities.
    is_text = out and out.name.lower().removesuffix(".gz").endswith(FORMATS["text"].extensions)
    to = to or ("text" if is_text else None)
    source = Source(reader, files, skip_bad_records, keep or ())
    check_job(source, model_files(model, trees, names, patterns), out, to, ray, overwrite=overwrite or resume)
    redactor = Redactor(split_types(types), replacement, names=names, patterns=patterns, keep=keep or ())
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
    try:
        run_job(job, ray)
    except (SgtgeoError, OSError, MemoryError):
        raise
    except Exception as error:
        # A traceback's lines are code, but its messages may quote a document.
        fault = RuntimeError(f"{type(error).__name__}: {discreet(str(error))}")
        raise fault.with_traceback(error.__traceback__) from None


def _keep_out_of_log(files: Sequence[Path]) -> None:
    def only_our_words(record: logging.LogRecord) -> bool:
        message = record.getMessage()
        # This one names the model's types, and comes from no document.
        is_safe = message.removeprefix("on the cluster, ").startswith("--types: ")
        shown = message if is_safe else discreet(message, list(map(str, files)))
        hint = " (predict shows the whole message.)" if shown != message and record.levelno >= logging.ERROR else ""
        record.msg, record.args = shown + hint, ()
        return True

    for handler in logging.getLogger("sgtgeo").handlers:
        handler.filters = [only_our_words]


def _set_up(files: Sequence[Path]) -> None:
    set_up_process()
    _keep_out_of_log(files)
