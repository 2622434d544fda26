"""A job on Ray: Ray Data reads batches, and an actor for each replica tags them and writes each as a part."""

import hashlib
import json
import logging
import pickle
import re
import sys
import time
from collections import Counter, deque
from collections.abc import Generator, Iterator, Sequence
from contextlib import closing
from dataclasses import replace
from itertools import islice
from logging.handlers import BufferingHandler
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from sgtgeo.drafts import put_in_place
from sgtgeo.entities.redaction import Redactor
from sgtgeo.errors import SgtgeoError, first_line
from sgtgeo.formats import write
from sgtgeo.formats.plumbing.buckets import Url
from sgtgeo.formats.tables.parquet import give_one_schema
from sgtgeo.formats.writing import output_format
from sgtgeo.serving.batches import Failure, Options
from sgtgeo.serving.jobs.job import Job, batch_characters
from sgtgeo.serving.jobs.progress import Progress
from sgtgeo.serving.jobs.ray_cluster import connected
from sgtgeo.serving.jobs.ray_readers import ATTEMPTS, Part, Readers, counts_of
from sgtgeo.serving.jobs.source import BadRecords
from sgtgeo.serving.jobs.state import Refusal, State, identity_of, locked
from sgtgeo.serving.replicas import LocalReplica, for_redaction
from sgtgeo.serving.spec import ModelSpec

logger = logging.getLogger(__name__)

_MOST_PARTS = 1_000
_PART = re.compile(r"part-[0-9]{5}\.(jsonl|parquet)")
# Enough for an autoscaler to start a node, and for that to download the model.
_MINUTES_TO_START = 30


class _Actor:
    def load(self, spec: ModelSpec, skip_bad_records: bool, redactor: Redactor | None) -> None:
        self._log = BufferingHandler(sys.maxsize)
        self._log.setLevel(logging.WARNING)
        logging.getLogger("sgtgeo").addHandler(self._log)
        self._replica, self._skip = LocalReplica(spec), skip_bad_records
        self._redactor = redactor
        self._options = for_redaction(redactor, spec, self._replica.info) if redactor else Options()

    def write(self, part: Part) -> tuple[float, list[str], list[str]]:
        """The seconds that it took, why any documents were skipped, and the warnings since the last part."""
        began, documents = time.monotonic(), pickle.loads(part.documents)
        results = self._replica.tag(documents, self._options)
        skipped = [result.message for result in results if isinstance(result, Failure)]
        tagged = BadRecords(self._skip, quiet=True).tagged(documents, results)
        write(map(self._redactor, tagged) if self._redactor else tagged, part.path)
        warnings = [record.getMessage() for record in self._log.buffer]
        self._log.flush()
        return time.monotonic() - began, skipped, warnings


def run(job: Job, address: str) -> None:
    """Tag the input into a folder of parts, which takes the name ``job.out`` once it has them all."""
    job.check_resumable("--ray")
    assert job.out is not None
    if (format := output_format(job.out, job.to)) not in ("jsonl", "parquet") or job.out.suffix.lower() == ".gz":
        raise SgtgeoError("--ray writes a folder of jsonl or parquet parts, with no gzip. Change --to or --out.")
    if job.out.is_dir() and not all(_PART.fullmatch(path.name) for path in job.out.iterdir()):
        raise SgtgeoError(f"{job.out}: this folder holds other files than parts. Choose another --out.")
    bad, paths, warned = BadRecords(job.source.skip_bad_records), dict[tuple[int, int], Path](), set[str]()
    readers = Readers(job.source, bad)
    with locked(job) as state, connected(address):
        count, resources = _actors(job, address)
        summary = readers.scan(count)
        identity = identity_of(job, summary) | {"kind of output": f"{format} parts", "--keep": repr(job.source.keep)}
        if state.is_done(job, identity):
            return
        # Batches are half full at worst, and a file's end cuts one short.
        characters = max(batch_characters("num_gpus" in resources), 4 * summary.cost // _MOST_PARTS + 1)
        state.begin(job, begun := identity | {"size of parts": characters})
        pattern, progress = f"{hashlib.sha256(json.dumps(begun).encode()).hexdigest()}.{format}", Progress(summary)
        for path in state.finished_files():
            progress.recall(counts_of(path))

        def unwritten() -> Generator[Part, None, None]:
            for part in readers.parts(count, characters, state.results / pattern):
                paths[part.place] = part.path
                yield from [part] if part.documents else ()

        # The readers must stop before Ray does, though a traceback may still refer to them.
        with closing(unwritten()) as parts:
            for part, (seconds, skipped, warnings) in _written(parts, job, count, resources):
                if not part.path.is_file():
                    raise SgtgeoError(f"{job.out}: a node wrote elsewhere. Every node needs this folder at this path.")
                progress.start(seconds)
                progress.add(part.counts)
                for message in skipped:
                    bad(message)
                for message in warnings:
                    if message not in warned:
                        warned.add(message)
                        logger.warning("%s", message)
        _publish([paths[place] for place in sorted(paths)], job.out, state, overwrite=job.overwrite)
        state.finish(job, identity)
    progress.finish()
    bad.report()


def _publish(parts: Sequence[Path], out: Path, state: State, *, overwrite: bool) -> None:
    """Give the parts their numbers, in ``out``. If this fails, they are where they were."""
    if not set(parts) <= set(state.finished_files()):
        raise Refusal(f"{out}: another job for this has dropped finished parts. Wait for it, or choose another --out.")
    if parts and parts[0].suffix == ".parquet":
        give_one_schema(parts)
    named = {f"part-{number:05}{part.suffix}": part for number, part in enumerate(parts)}
    if isinstance(out, Url):
        for found in out.iterdir():
            if overwrite and _PART.fullmatch(found.name):
                found.unlink()
            elif found.name not in named or found.read_bytes() != named[found.name].read_bytes():
                raise SgtgeoError(f"{found}: this is not the job's result, and was not replaced. Move it away.")
        with out.store() as store:
            for name, part in named.items():
                store.copy_file(Url(part).key, (out / name).key)
        return
    with TemporaryDirectory(prefix=".", dir=state.results) as staging:
        (whole := Path(staging, "whole")).mkdir()
        try:
            for name, part in named.items():
                part.rename(whole / name)
            put_in_place(whole, out)
        finally:
            for path in whole.glob("*"):
                path.rename(named[path.name])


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


def _written(parts: Iterator[Part], job: Job, count: int, resources: dict[str, Any]) -> Iterator[tuple[Part, Any]]:
    """Each part with what ``_Actor.write`` gave. Work begins with the first actor; the others ask for more nodes."""
    import ray
    from ray.exceptions import RayError, RayTaskError

    spec = replace(job.model, folder=job.model.folder.absolute(), trees=tuple(map(Path.absolute, job.model.trees)))
    kind: Any = ray.remote(**resources)(_Actor)
    waiting, idle, deaths = deque(islice(parts, 1)), list[Any](), Counter[Path | None]()
    # The part is None while an actor starts.
    tasks: dict[Any, tuple[Any, Part | None]] = {}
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
            if deaths[part.path if part else None] >= ATTEMPTS * (1 if part else count):
                work = f"from document {part.first_id!r} on" if part else "as they started"
                raise SgtgeoError(
                    f"actors died {ATTEMPTS} times {work}: {first_line(error)}. Check the nodes' memory and logs."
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
