"""``sgtgeo evaluate``."""

from pathlib import Path
from typing import Annotated

import typer

import sgtgeo
from sgtgeo.cli.libraries import quiet_libraries
from sgtgeo.cli.options import AsJson, Assignments, Device, Model, Trees, assigned, model_files
from sgtgeo.cli.reading import Files, Reader, listed, with_reader_options
from sgtgeo.cli.report import print_report, write_comparison
from sgtgeo.cli.writing import Html, Overwrite, check_output
from sgtgeo.metrics import labelled_only, score, warn_of_unknown_types
from sgtgeo.metrics.comparable import check_types
from sgtgeo.metrics.offsets import scorable
from sgtgeo.metrics.repeats import overruled


@with_reader_options
def evaluate(
    model: Model,
    files: Files,
    as_json: AsJson = False,
    html: Html = None,
    overwrite: Overwrite = False,
    seen: Annotated[
        list[Path] | None,
        typer.Option("--seen", metavar="FILE", help="A training file, to score its names apart. May be repeated."),
    ] = None,
    assignments: Assignments = None,
    trees: Trees = None,
    device: Device = None,
    *,
    reader: Reader,
) -> None:
    """Tag annotated files and score the result."""
    settings, documents = assigned(assignments), reader(files)
    check_output("--html", html, [*files, *(seen or []), *model_files(model, trees)], overwrite=overwrite)
    gold = scorable(listed(files), documents)
    if len(files) > 1:
        left_out = overruled(listed(files), gold)
        gold = [document for place, document in enumerate(gold) if place not in left_out]
    names = None
    if seen:
        names = {entity.text for document in labelled_only(reader(seen), listed(seen)) for entity in document.entities}
    quiet_libraries()
    tagger = sgtgeo.Tagger.from_pretrained(model, device=device, settings=settings, trees=trees or ())
    check_types(gold, listed(files), tagger.labels)
    predicted = tagger.predict(gold)
    report = score(gold, predicted, seen=names)
    warn_of_unknown_types(report, tagger.labels)
    if html:
        write_comparison(html, report, gold, predicted)
    print_report(report, as_json=as_json)
