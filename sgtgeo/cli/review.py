"""``sgtgeo review``."""

import sys
from pathlib import Path
from typing import Annotated

import typer

import sgtgeo
from sgtgeo.cli.libraries import quiet_libraries
from sgtgeo.cli.options import Assignments, Device, Model, Trees, assigned, model_files
from sgtgeo.cli.reading import Files, Reader, with_reader_options
from sgtgeo.cli.terminal import visible
from sgtgeo.cli.writing import Out, Overwrite, To, check_documents_output
from sgtgeo.corpus.labelled import is_by_people
from sgtgeo.formats.plumbing.output import destination
from sgtgeo.formats.records.label_studio import TaskFields


@with_reader_options
def review(
    model: Model,
    files: Files,
    top: Annotated[
        int, typer.Option("--top", metavar="N", min=1, help="How many mistakes, and how many documents to label.")
    ] = 20,
    to: To = None,
    out: Out = None,
    overwrite: Overwrite = False,
    assignments: Assignments = None,
    trees: Trees = None,
    device: Device = None,
    *,
    reader: Reader,
) -> None:
    """Find the likely mistakes in labelled text, and the bare documents that are most worth labelling."""
    settings, read = assigned(assignments), reader(files)
    format = check_documents_output(out, to, [*files, *model_files(model, trees)], overwrite=overwrite)
    documents = list(read)
    quiet_libraries()
    from sgtgeo.model.storage.held_out import load_held_out
    from sgtgeo.review import worklist

    tagger = sgtgeo.Tagger.from_pretrained(model, device=device, settings=settings, trees=trees or ())
    found = worklist.review(tagger, documents, top, load_held_out(Path(model).expanduser()))
    chosen = list(found.documents())
    if format == "label-studio":
        projects = [document.meta.project for document in documents if isinstance(document.meta, TaskFields)]
        project = max(projects, key=lambda project: len(project.tags), default=None)
        for document in chosen:
            # Label Studio takes the tasks with the lowest score first.
            own = (
                document.meta.project
                if isinstance(document.meta, TaskFields) and document.meta.project.tags
                else project
            )
            document.meta = TaskFields(document.meta, own, score=round(1 - document.meta["review_score"], 4))
    sgtgeo.write(chosen, out, format=to, replace_folder=overwrite)

    stream = sys.stdout if destination(out) else sys.stderr
    kinds = set(map(is_by_people, documents))
    for title, items, is_labelled in (("Likely mistakes", found.mistakes, True), ("To label", found.to_label, False)):
        if is_labelled in kinds:
            print(f"{title}: {len(items) or 'none'}", file=stream)
            for item in items:
                print(visible(f"  {item.score:.2f}  {item.document.id}  {item.reason}"), file=stream)
