"""``sgtgeo predict``, and what ``redact`` shares of a job."""

from pathlib import Path
from typing import Annotated, Any

import typer

from sgtgeo.cli.libraries import require, set_up_process
from sgtgeo.cli.options import Assignments, Device, Model, Names, Patterns, Trees, assigned, model_files
from sgtgeo.cli.reading import Files, Reader, with_reader_options
from sgtgeo.cli.writing import Out, Overwrite, To, check_documents_output, check_output
from sgtgeo.serving.jobs.job import Job
from sgtgeo.serving.jobs.source import Source
from sgtgeo.serving.spec import ModelSpec


def _flag(name: str, help: str, **more: Any) -> Any:
    return typer.Option(name, help=help, rich_help_panel="Large jobs", **more)


Workers = Annotated[int | None, _flag("--workers", "Tag in N processes, on cores or on GPUs.", metavar="N", min=1)]
Resume = Annotated[bool, _flag("--resume", "Go on with the job for --out, wherever it stands.")]
SkipBadRecords = Annotated[bool, _flag("--skip-bad-records", "Name and skip records that can't be read or tagged.")]
Ray = Annotated[str | None, _flag("--ray", "Run on Ray, and write a folder of parts.", metavar="ADDRESS|local")]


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
    patterns: Patterns = None,
    device: Device = None,
    workers: Workers = None,
    resume: Resume = False,
    skip_bad_records: SkipBadRecords = False,
    ray: Ray = None,
    *,
    reader: Reader,
) -> None:
    """Find the entities in every text of the files. Any annotations there are not read."""
    source = Source(reader, files, skip_bad_records)
    check_job(source, model_files(model, trees, names, patterns), out, to, ray, overwrite=overwrite or resume)
    spec = ModelSpec.of(
        model,
        device=device,
        settings=assigned(assignments),
        trees=trees or (),
        names=names,
        patterns=patterns,
        set_up=set_up_process,
    )
    run_job(Job(model=spec, source=source, out=out, to=to, workers=workers, resume=resume, overwrite=overwrite), ray)


def check_job(
    source: Source, also_read: list[Path], out: Path | None, to: str | None, ray: str | None, *, overwrite: bool
) -> None:
    """The paths and the reading flags. Under ``--resume``, the job itself looks at an output that exists."""
    source.check()
    inputs = [*source.files, *also_read]
    if ray is None:
        check_documents_output(out, to, inputs, overwrite=overwrite)
    else:
        require("ray", "--ray", "ray", "pandas", "pyarrow")
        check_output("--out", out, inputs, overwrite=overwrite, is_folder=True)


def run_job(job: Job, ray: str | None) -> None:
    from sgtgeo.serving.jobs import local, on_ray

    if ray is None:
        local.run(job)
    else:
        on_ray.run(job, ray)
