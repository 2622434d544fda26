"""``sgtgeo predict``."""

from typing import Annotated, Any

import typer

from sgtgeo.cli.libraries import require, set_up_process
from sgtgeo.cli.options import Assignments, Device, Model, Names, Trees, assigned, model_files
from sgtgeo.cli.reading import Files, Reader, with_reader_options
from sgtgeo.cli.writing import Out, Overwrite, To, check_documents_output, check_output
from sgtgeo.serving.jobs.job import Job
from sgtgeo.serving.jobs.source import BadRecords, Source
from sgtgeo.serving.spec import ModelSpec


def _flag(name: str, help: str, **more: Any) -> Any:
    return typer.Option(name, help=help, rich_help_panel="Large jobs", **more)


@with_reader_options
def predict(
    model: Model,
    files: Files,
    to: To = None,
    out: Out = None,
    overwrite: Overwrite = False,
    assignments: Assignments = None,
    trees: Trees = None,
    names: Names = None,
    device: Device = None,
    workers: Annotated[
        int | None, _flag("--workers", "Tag in N processes, on cores or on GPUs.", metavar="N", min=1)
    ] = None,
    resume: Annotated[bool, _flag("--resume", "Go on with the job for --out, wherever it stands.")] = False,
    skip_bad_records: Annotated[
        bool, _flag("--skip-bad-records", "Name and skip records that can't be read or tagged.")
    ] = False,
    ray: Annotated[
        str | None, _flag("--ray", "Run on Ray, and write a folder of parts.", metavar="ADDRESS|local")
    ] = None,
    *,
    reader: Reader,
) -> None:
    """Find the entities in every text of the files. Any annotations there are not read."""
    from sgtgeo.serving.jobs import local, on_ray

    settings, source = assigned(assignments), Source(reader, files, skip_bad_records)
    # This checks the paths and the reading flags at once, and reads nothing.
    reader(files, text_only=True, on_bad_record=BadRecords(skip_bad_records))
    inputs = [*files, *model_files(model, trees, names)]
    # Under --resume, the job itself looks at an output that exists.
    if ray is None:
        check_documents_output(out, to, inputs, overwrite=overwrite or resume)
    else:
        require("ray", "--ray", "ray")
        check_output("--out", out, inputs, overwrite=overwrite or resume, is_folder=True)
    spec = ModelSpec.of(model, device=device, settings=settings, trees=trees or (), names=names, set_up=set_up_process)
    job = Job(model=spec, source=source, out=out, to=to, workers=workers, resume=resume, overwrite=overwrite)
    if ray is None:
        local.run(job)
    else:
        on_ray.run(job, ray)
