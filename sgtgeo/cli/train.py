"""``sgtgeo train``."""

import os
from pathlib import Path
from typing import Annotated, Any

import typer

import sgtgeo
from sgtgeo.cli.libraries import quiet_libraries
from sgtgeo.cli.options import Assignments, Config, Device, Encoder, Trees, assigned
from sgtgeo.cli.reading import FILES, Reader, with_reader_options
from sgtgeo.cli.writing import Overwrite
from sgtgeo.formats.dictionary import read_dictionary


@with_reader_options
def train(
    out: Annotated[Path, typer.Option("--out", metavar="DIR", help="The model folder to write.")],
    files: Annotated[list[Path] | None, FILES] = None,
    dev: Annotated[
        list[Path] | None,
        typer.Option(
            "--dev", metavar="FILE", help="Data to choose the epoch and train the graph on. By default a part of FILE."
        ),
    ] = None,
    encoder: Encoder = None,
    config: Config = None,
    assignments: Assignments = None,
    seed: Annotated[int | None, typer.Option("--seed", metavar="N", help="0 by default.")] = None,
    trees: Trees = None,
    dictionary: Annotated[
        Path | None,
        typer.Option("--dictionary", metavar="FILE", help="Label the text by these names: TYPE, a tab, NAME a line."),
    ] = None,
    unlabelled: Annotated[
        list[Path] | None, typer.Option("--unlabelled", metavar="FILE", help="Bare text to learn from. Repeatable.")
    ] = None,
    teacher: Annotated[
        str | None, typer.Option("--teacher", metavar="MODEL", help="Distil this model, which labels the bare text.")
    ] = None,
    pseudo_labels: Annotated[
        list[Path] | None,
        typer.Option("--pseudo-labels", metavar="FILE", help="Another system's output to learn from. Repeatable."),
    ] = None,
    partial: Annotated[bool, typer.Option("--partial", help="What FILE does not mark is unknown.")] = False,
    init: Annotated[
        str | None, typer.Option("--init", metavar="MODEL", help="Go on from this model or token classifier.")
    ] = None,
    log_to: Annotated[
        list[str] | None, typer.Option("--log-to", metavar="NAME", help="A tracker, such as tensorboard. Repeatable.")
    ] = None,
    resume: Annotated[bool, typer.Option("--resume", help="Go on with the stopped run of this command.")] = False,
    overwrite: Overwrite = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Print the plan, and train nothing.")] = False,
    device: Device = None,
    *,
    reader: Reader,
) -> None:
    """Train a model on annotated files, or on bare text with a dictionary or a teacher."""
    if not (files or pseudo_labels or (teacher and unlabelled)):
        raise typer.BadParameter("give the files to learn from.", param_hint="FILE")
    # A dictionary takes the place of the files' own labels, so no fault in those is a reason to stop.
    lenient: dict[str, Any] = {"skip_bad_mentions": True, "empty_documents": "unlabelled"}
    lenient = lenient if dictionary and not unlabelled else {}
    settings, dev_data = assigned(assignments), reader(dev) if dev else None
    data = reader(files, **lenient) if files else ()
    # A system's answers may not fit the text, and an empty one is an answer too.
    answers = reader(pseudo_labels, skip_bad_mentions=True, empty_documents="labelled") if pseudo_labels else None
    entries = None if dictionary is None else read_dictionary(dictionary, reader.keywords.get("encoding"))
    quiet_libraries()
    result = sgtgeo.train(
        data,
        dev=dev_data,
        out=out,
        encoder=encoder,
        config=config,
        settings=settings,
        seed=seed,
        trees=trees or (),
        dictionary=entries,
        unlabelled=reader(unlabelled, text_only=True) if unlabelled else None,
        teacher=teacher,
        pseudo_labels=answers,
        partial=partial,
        init=init,
        log_to=log_to or (),
        resume=resume,
        overwrite=overwrite,
        dry_run=dry_run,
        device=device,
    )
    if os.environ.get("RANK", "0") == "0":
        print(result if dry_run else out)
