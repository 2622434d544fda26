"""``sgtgeo predict``."""

import sgtgeo
from sgtgeo.cli.libraries import quiet_libraries
from sgtgeo.cli.options import Assignments, Device, Model, Trees, assigned, model_files
from sgtgeo.cli.reading import Files, Reader, with_reader_options
from sgtgeo.cli.writing import Out, Overwrite, To, check_documents_output


@with_reader_options
def predict(
    model: Model,
    files: Files,
    to: To = None,
    out: Out = None,
    overwrite: Overwrite = False,
    assignments: Assignments = None,
    trees: Trees = None,
    device: Device = None,
    *,
    reader: Reader,
) -> None:
    """Find the entities in every text of the files. Any annotations there are not read."""
    settings, documents = assigned(assignments), reader(files, text_only=True)
    format = check_documents_output(out, to, [*files, *model_files(model, trees)], overwrite=overwrite)
    quiet_libraries()
    tagger = sgtgeo.Tagger.from_pretrained(model, device=device, settings=settings, trees=trees or ())
    sgtgeo.write(tagger.stream(documents, attention=format == "html"), out, format=to, replace_folder=overwrite)
