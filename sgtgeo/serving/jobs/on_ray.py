"""A job on Ray Data: one task reads, an actor for each model tags, and each writes the parts that it has tagged.

A part's number decides its documents and its name, so whatever Ray does twice gives the same file twice.
"""

import logging
import math
import pickle
import re
import shutil
import time
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import count, islice
from pathlib import Path
from typing import Any, NamedTuple

from sgtgeo.document import Document
from sgtgeo.errors import SgtgeoError
from sgtgeo.formats import write
from sgtgeo.formats.tables.parquet import give_one_schema
from sgtgeo.formats.writing import output_format
from sgtgeo.serving.batches import Asked, Failure, in_batches
from sgtgeo.serving.jobs.job import Job, batch_characters
from sgtgeo.serving.jobs.progress import Amount, Progress
from sgtgeo.serving.jobs.ray_cluster import connected
from sgtgeo.serving.jobs.source import BadRecords, Source
from sgtgeo.serving.jobs.state import claimed, identity
from sgtgeo.serving.recipe import Recipe
from sgtgeo.serving.workers import LocalWorker

logger = logging.getLogger(__name__)

_MOST_PARTS = 1_000
_PART = re.compile(r"part-[0-9]{5}\.(jsonl|parquet)")

Row = dict[str, Any]


@dataclass(frozen=True)
class _Plan:
    """All that a task or an actor needs, with paths that hold on every node."""

    recipe: Recipe
    source: Source
    folder: Path
    format: str
    batch_characters: int
    batches_a_part: int

    def path(self, number: int) -> Path:
        return self.folder / f"part-{number:05}.{self.format}"


class _Part(NamedTuple):
    """``batches`` is empty if an earlier run has written the part."""

    number: int
    amount: Amount
    batches: list[list[Document]]


class _Report(NamedTuple):
    amount: Amount
    is_new: bool
    seconds: float
    skipped: list[str]


def run(job: Job, address: str) -> None:
    """Tag the input into a folder of parts, which takes the name ``job.out`` once it has them all."""
    job.check_resumable("--ray")
    assert job.out is not None
    if (format := output_format(job.out, job.to)) not in ("jsonl", "parquet") or job.out.suffix.lower() == ".gz":
        raise SgtgeoError("--ray writes a folder of jsonl or parquet parts, with no gzip. Change --to or --out.")
    if job.out.is_dir() and not all(_PART.fullmatch(path.name) for path in job.out.iterdir()):
        raise SgtgeoError(f"{job.out}: this folder holds other files than parts. Choose another --out.")
    bad = BadRecords(job.source.skip_bad_records)
    with claimed(job.out, resume=job.resume, overwrite=job.overwrite) as state:
        survey = job.source.survey(bad)
        with connected(address):
            actors, resources = _actors(job, address)
            characters = batch_characters("num_gpus" in resources)
            batches = max(math.ceil(survey.weight / characters / _MOST_PARTS), 1)
            output = f"{format} parts of {batches} × {characters} characters"
            state.begin(identity(job.recipe, survey, output), resume=job.resume)
            trees = tuple(path.absolute() for path in job.recipe.trees)
            recipe = replace(job.recipe, folder=job.recipe.folder.absolute(), trees=trees)
            source = replace(job.source, files=[path.absolute() for path in job.source.files])
            plan = _Plan(recipe, source, state.results, format, characters, batches)
            progress, documents, parts = Progress(survey), 0, 0
            for report in _reports(plan, actors, resources):
                documents, parts = documents + report.amount.documents, parts + 1
                progress.start(report.seconds)
                (progress.add if report.is_new else progress.recall)(report.amount)
                for message in report.skipped:
                    bad(message)
        if documents != survey.documents or not all(plan.path(number).is_file() for number in range(parts)):
            raise SgtgeoError(
                f"{job.out}: the cluster did not read and write the files that this machine sees. "
                "Every node needs the input and the output's folder at the same path, unchanged while the job runs."
            )
        if format == "parquet":
            give_one_schema(list(map(plan.path, range(parts))))
        _publish(state.results, job.out.resolve())
    progress.finish()
    bad.report()


def _actors(job: Job, address: str) -> tuple[int, dict[str, float]]:
    """How many, and what each reserves: a GPU with its node's share of cores, or else one core."""
    import ray

    if job.recipe.device not in (None, "cpu", "cuda"):
        raise SgtgeoError(f"device {job.recipe.device!r} can't be used: Ray chooses among the GPUs. Give cpu or cuda.")
    nodes = [node["Resources"] for node in ray.nodes() if node["Alive"]]
    cores = [node.get("CPU", 0) // node["GPU"] for node in nodes if node.get("GPU")]
    on_gpu = job.recipe.device == "cuda" or bool(cores and job.recipe.may_use_gpu())
    kind = "GPU" if on_gpu else "CPU"
    most = int(sum(node.get(kind, 0) for node in nodes))
    # A cluster may grow to meet the demand. This machine would wait for ever.
    if address == "local" and (job.workers or 1) > most:
        raise SgtgeoError(f"--ray local has {most} {kind}s, and each worker needs one. Change --workers or --device.")
    return job.workers or max(most, 1), {"num_gpus": 1, "num_cpus": min(cores, default=1)} if on_gpu else {
        "num_cpus": 1
    }


def _reports(plan: _Plan, actors: int, resources: dict[str, Any]) -> Iterator[_Report]:
    import ray.data

    logging.getLogger("ray.data").setLevel(logging.ERROR)
    context = ray.data.DataContext.get_current()
    context.enable_progress_bars = context.print_on_execution_start = False
    # They only log, and one would wait for the API server, which a local cluster does not have.
    context.issue_detectors_config.detectors = []
    # A block for each part, so that each goes to whichever actor is free.
    context.target_max_block_size = 1
    pool = ray.data.ActorPoolStrategy(size=actors, max_tasks_in_flight_per_actor=1)
    # Reading is light, and a core of its own would be an actor less.
    parts = ray.data.from_items([0]).flat_map(_read, fn_args=[plan], num_cpus=0)  # type: ignore[arg-type]
    block: Any
    for block in parts.map(_Actor, fn_constructor_args=[plan], compute=pool, **resources).iter_batches(
        batch_size=None, batch_format="pyarrow", prefetch_batches=0
    ):
        for report in map(pickle.loads, block["report"].to_pylist()):
            if isinstance(report, Failure):
                raise report.error()
            yield report


def _read(_: Row, plan: _Plan) -> Iterator[Row]:
    try:
        batches = in_batches(plan.source.documents(), plan.batch_characters)
        for number in count():
            if not (own := list(islice(batches, plan.batches_a_part))):
                return
            amount = Amount.of([document for batch in own for document in batch])
            yield {"part": pickle.dumps(_Part(number, amount, [] if plan.path(number).exists() else own))}
    except SgtgeoError as error:
        yield {"part": pickle.dumps(Failure(f"on the cluster, {error}"))}


class _Actor:
    """A user's mistake goes back as a value, since Ray would wrap an exception in pages of traceback."""

    def __init__(self, plan: _Plan) -> None:
        self._plan = plan
        self._worker: LocalWorker | Failure
        try:
            self._worker = LocalWorker(plan.recipe)
        except SgtgeoError as error:
            self._worker = Failure.of(error)

    def __call__(self, row: Row) -> Row:
        try:
            report: _Report | Failure = self._write(pickle.loads(row["part"]))
        except (SgtgeoError, OSError) as error:
            report = Failure(str(error))
        return {"report": pickle.dumps(report)}

    def _write(self, part: _Part | Failure) -> _Report:
        if isinstance(part, Failure):
            raise part.error()
        if isinstance(worker := self._worker, Failure):
            raise worker.error()
        began = time.monotonic()
        bad, skipped, tagged = BadRecords(self._plan.source.skip_bad_records), [], []
        for batch in part.batches:
            results = worker.tag(batch, Asked())
            tagged += bad.tagged(batch, results)
            skipped += [result.message for result in results if isinstance(result, Failure)]
        if part.batches:
            write(tagged, self._plan.path(part.number), format=self._plan.format)
        return _Report(part.amount, bool(part.batches), time.monotonic() - began, skipped)


def _publish(parts: Path, out: Path) -> None:
    # What killed actors had begun.
    for draft in parts.glob(".*"):
        shutil.rmtree(draft)
    if out.exists():
        out.rename(parts.with_name("replaced"))
    parts.rename(out)
