"""A job on Ray: this process reads, and an actor for each replica tags batches and writes each as a part.

A part's number decides its documents and its name, so whatever is done twice gives the same file twice.
"""

import logging
import re
import shutil
import time
from collections import Counter, deque
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

from sgtgeo.document import Document
from sgtgeo.drafts import put_in_place
from sgtgeo.entities.redaction import Redactor
from sgtgeo.errors import SgtgeoError, first_line
from sgtgeo.formats import write
from sgtgeo.formats.tables.parquet import give_one_schema
from sgtgeo.formats.writing import output_format
from sgtgeo.serving.batches import Failure, Options
from sgtgeo.serving.jobs.job import Job, batch_characters
from sgtgeo.serving.jobs.progress import Counts, Progress
from sgtgeo.serving.jobs.ray_cluster import connected
from sgtgeo.serving.jobs.source import BadRecords, in_batches
from sgtgeo.serving.jobs.state import identity_of, locked
from sgtgeo.serving.replicas import LocalReplica, for_redaction
from sgtgeo.serving.spec import ModelSpec

logger = logging.getLogger(__name__)

_MOST_PARTS = 1_000
_PART = re.compile(r"part-[0-9]{5}\.(jsonl|parquet)")
_ATTEMPTS = 3
# Enough for an autoscaler to start a node, and for that to download the model.
_MINUTES_TO_START = 30


class _Part(NamedTuple):
    path: Path
    documents: list[Document]


class _Actor:
    def load(self, spec: ModelSpec, skip_bad_records: bool, redactor: Redactor | None) -> None:
        self._replica, self._skip = LocalReplica(spec), skip_bad_records
        self._redactor = redactor
        self._options = for_redaction(redactor, spec, self._replica.info) if redactor else Options()

    def write(self, part: _Part) -> tuple[float, list[str]]:
        """The seconds that it took, and why any documents were skipped."""
        began, results = time.monotonic(), self._replica.tag(part.documents, self._options)
        tagged = BadRecords(self._skip).tagged(part.documents, results)
        write(map(self._redactor, tagged) if self._redactor else tagged, part.path)
        return time.monotonic() - began, [result.message for result in results if isinstance(result, Failure)]


def run(job: Job, address: str) -> None:
    """Tag the input into a folder of parts, which takes the name ``job.out`` once it has them all."""
    job.check_resumable("--ray")
    assert job.out is not None
    if (format := output_format(job.out, job.to)) not in ("jsonl", "parquet") or job.out.suffix.lower() == ".gz":
        raise SgtgeoError("--ray writes a folder of jsonl or parquet parts, with no gzip. Change --to or --out.")
    if job.out.is_dir() and not all(_PART.fullmatch(path.name) for path in job.out.iterdir()):
        raise SgtgeoError(f"{job.out}: this folder holds other files than parts. Choose another --out.")
    bad, paths = BadRecords(job.source.skip_bad_records), list[Path]()
    with locked(job) as state:
        summary = job.source.scan()
        identity, progress = identity_of(job, summary) | {"kind of output": f"{format} parts"}, Progress(summary)
        if state.is_done(job, identity):
            return

        def unwritten(characters: int) -> Iterator[_Part]:
            for number, batch in enumerate(in_batches(job.source.documents(bad, summary), characters)):
                paths.append(state.results / f"part-{number:05}.{format}")
                if paths[-1].exists():
                    progress.recall(Counts.of(batch))
                else:
                    yield _Part(paths[-1], batch)

        with connected(address):
            count, resources = _actors(job, address)
            # Batches are half full at worst.
            characters = max(batch_characters("num_gpus" in resources), 2 * summary.cost // _MOST_PARTS + 1)
            state.begin(job, identity | {"size of parts": characters})
            for part, (seconds, skipped) in _written(unwritten(characters), job, count, resources):
                if not part.path.is_file():
                    raise SgtgeoError(f"{job.out}: a node wrote elsewhere. Every node needs this folder at this path.")
                progress.start(seconds)
                progress.add(Counts.of(part.documents))
                for message in skipped:
                    bad(message)
        if format == "parquet":
            give_one_schema(paths)
        # What killed actors had begun.
        for draft in state.results.glob(".*"):
            shutil.rmtree(draft)
        put_in_place(state.results, job.out)
        shutil.rmtree(state.results.with_name("old"), ignore_errors=True)
        state.finish(job, identity)
    progress.finish()
    bad.report()


def _actors(job: Job, address: str) -> tuple[int, dict[str, Any]]:
    """How many, and what each reserves: a GPU with its node's share of cores, or else one core."""
    import ray

    if job.model.device not in (None, "cpu", "cuda"):
        raise SgtgeoError(f"device {job.model.device!r} can't be used: Ray chooses among the GPUs. Give cpu or cuda.")
    nodes = [node["Resources"] for node in ray.nodes() if node["Alive"]]
    cores = [node.get("CPU", 0) // node["GPU"] for node in nodes if node.get("GPU")]
    on_gpu = job.model.device == "cuda" or bool(cores and job.model.may_use_gpu())
    kind = "GPU" if on_gpu else "CPU"
    most = int(sum(node.get(kind, 0) for node in nodes))
    if address == "local" and (job.workers or 1) > most:
        raise SgtgeoError(f"--ray local has {most} {kind}s, and each worker needs one. Change --workers or --device.")
    if not most:
        logger.info("the cluster has no %s yet; waiting up to %g minutes for it to grow", kind, _MINUTES_TO_START)
    resources = {"num_gpus": 1, "num_cpus": min(cores, default=1)} if on_gpu else {"num_cpus": 1}
    return job.workers or max(most, 1), resources


def _written(parts: Iterator[_Part], job: Job, count: int, resources: dict[str, Any]) -> Iterator[tuple[_Part, Any]]:
    """Each part with what ``_Actor.write`` gave. Work begins with the first actor; the others ask for more nodes."""
    import ray
    from ray.exceptions import RayError, RayTaskError

    spec = replace(job.model, folder=job.model.folder.absolute(), trees=tuple(map(Path.absolute, job.model.trees)))
    kind: Any = ray.remote(**resources)(_Actor)
    waiting, idle, deaths = deque(islice(parts, 1)), list[Any](), Counter[Path | None]()
    # The part is None while an actor starts.
    tasks: dict[Any, tuple[Any, _Part | None]] = {}
    while (is_busy := any(part for _, part in tasks.values())) or waiting:
        for actor in [kind.remote() for _ in range(count - len(tasks) - len(idle))]:
            tasks[actor.load.remote(spec, job.source.skip_bad_records, job.redactor)] = actor, None
        if not (done := ray.wait(list(tasks), timeout=None if is_busy else 60 * _MINUTES_TO_START)[0]):
            raise SgtgeoError(
                f"no actor has started in {_MINUTES_TO_START:g} minutes. "
                "Give the cluster a free core or GPU, or change --device."
            )
        actor, part = tasks.pop(done[0])
        try:
            report = ray.get(done[0])
        except RayTaskError as error:
            is_mistake = isinstance(error.cause, SgtgeoError)
            raise (SgtgeoError(f"on the cluster, {error.cause}") if is_mistake else error) from None
        except RayError as error:
            ray.kill(actor)
            deaths[part.path if part else None] += 1
            if deaths[part.path if part else None] >= _ATTEMPTS * (1 if part else count):
                work = f"from document {part.documents[0].id!r} on" if part else "as they started"
                raise SgtgeoError(
                    f"actors died {_ATTEMPTS} times {work}: {first_line(error)}. Check the nodes' memory and logs."
                ) from None
            waiting.extendleft([part] if part else [])
        else:
            del deaths[None]
            idle.append(actor)
            if part:
                yield part, report
        while idle and waiting:
            actor, part = idle.pop(), waiting.popleft()
            tasks[actor.write.remote(part)] = actor, part
            waiting.extend(islice(parts, 0 if waiting else 1))
    for actor in idle:
        ray.kill(actor)
