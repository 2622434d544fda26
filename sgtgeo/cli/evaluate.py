"""``sgtgeo evaluate``."""

import sgtgeo
from sgtgeo.cli.libraries import quiet_libraries
from sgtgeo.cli.options import (
    AsJson,
    Assignments,
    Html,
    Model,
    Trees,
    assigned,
    check_output,
)
from sgtgeo.cli.reading import Files, Reader, with_reader_options
from sgtgeo.cli.report import print_report, write_comparison
from sgtgeo.errors import SgtgeoError


@with_reader_options
def evaluate(
    model: Model,
    files: Files,
    as_json: AsJson = False,
    html: Html = None,
    assignments: Assignments = None,
    trees: Trees = None,
    *,
    reader: Reader,
) -> None:
    """Tag annotated files and score the result."""
    settings, gold = assigned(assignments), list(reader(files))
    if not any(document.entities for document in gold):
        raise SgtgeoError(f"{files[0]}: no entities to score against. To tag plain text, use `sgtgeo predict`.")
    check_output("--html", html, files)
    quiet_libraries()
    tagger = sgtgeo.Tagger.from_pretrained(model, settings=settings, trees=trees or ())
    predicted = tagger.predict(gold)
    if html:
        write_comparison(html, gold, predicted)
    print_report(tagger._score(gold, predicted), as_json=as_json)
