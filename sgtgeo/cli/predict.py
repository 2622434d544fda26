"""``sgtgeo predict``."""

import sgtgeo
from sgtgeo.cli.libraries import quiet_libraries
from sgtgeo.cli.options import Assignments, Model, Trees, assigned, check_output
from sgtgeo.cli.reading import Files, Out, Reader, To, with_reader_options
from sgtgeo.formats.writing import output_format


@with_reader_options
def predict(
    model: Model,
    files: Files,
    to: To = None,
    out: Out = None,
    assignments: Assignments = None,
    trees: Trees = None,
    *,
    reader: Reader,
) -> None:
    """Find the entities in files. Any that they already have are replaced."""
    settings, documents = assigned(assignments), reader(files)
    check_output("--out", out, files)
    is_page = output_format(out, to) == "html"
    quiet_libraries()
    tagger = sgtgeo.Tagger.from_pretrained(model, settings=settings, trees=trees or ())
    sgtgeo.write(tagger.stream(documents, attention=is_page), out, format=to)
