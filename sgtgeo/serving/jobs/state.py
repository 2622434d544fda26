"""The hidden folder beside a job's output, which says what the job is and holds what it has finished."""

import hashlib
import json
import logging
import os
import shutil
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from sgtgeo import __version__
from sgtgeo.drafts import clear_drafts, digest, protect
from sgtgeo.errors import SgtgeoError
from sgtgeo.formats.plumbing.buckets import Url, listing_once
from sgtgeo.formats.plumbing.output import open_file
from sgtgeo.formats.writing import output_format
from sgtgeo.serving.jobs.job import Job
from sgtgeo.serving.jobs.source import Summary

logger = logging.getLogger(__name__)


class Refusal(SgtgeoError):
    """A job that is not to be started. Its message is all the advice there is."""


class State:
    """``results`` is a folder for the job's own files. Once it holds any, the job can be resumed."""

    def __init__(self, out: Path) -> None:
        self._out = out
        target = out if isinstance(out, Url) else Path(os.path.realpath(out))
        # Not the whole name, which may be as long as a name can be.
        self.folder = target.with_name(f".{target.name[:40]}-{zlib.crc32(os.fsencode(target.name)):08x}.job")
        self.results, self.receipt = self.folder / "results", self.folder / "done.json"
        self._record = self.folder / "job.json"
        # On object storage, the folder may be that of another job, which has no result yet.
        self.is_own = not isinstance(out, Url)

    @property
    def has_results(self) -> bool:
        return self._record.is_file() and bool(self.finished_files())

    def finished_files(self) -> list[Path]:
        """Hidden names are those of drafts."""
        return [path for path in self.results.iterdir() if path.name[0] != "."] if self.results.is_dir() else []

    def is_done(self, job: Job, identity: dict[str, Any]) -> bool:
        """Under ``--resume``, whether the output is that of this very job, which has then nothing left to do."""
        if not (job.resume and self._out.exists()):
            return False
        if self.receipt.is_file():
            if not (changed := _change(self.receipt, identity | {"output": _digest(self._out)})):
                logger.info("%s: this job is finished already", self._out)
                return True
            if not job.overwrite:
                raise Refusal(
                    f"{self._out}: this exists, and its job ended with another {changed}. "
                    "Choose another --out, or pass --overwrite to replace it."
                )
        elif not job.overwrite:
            logger.info("%s: this exists, so the job only checks that it gets the same", self._out)
        return False

    def begin(self, job: Job, identity: dict[str, Any]) -> None:
        """Go on with a job of the same ``identity``, or else start afresh."""
        if job.resume and self.has_results:
            if changed := _change(self._record, identity):
                raise Refusal(
                    f"{self._out}: can't resume, since the job began with another {changed}. "
                    "Put that back, or pass --overwrite in place of --resume to start again."
                )
            return
        self.is_own = True
        self.drop_results()
        self.receipt.unlink(missing_ok=True)
        self.results.mkdir()
        _store(self._record, identity)

    def finish(self, job: Job, identity: dict[str, Any]) -> None:
        """Under ``--resume``, leave what ``is_done`` needs."""
        if job.resume:
            _store(self.receipt, identity | {"output": _digest(self._out)})
        self.drop_results()

    def drop_results(self) -> None:
        self._record.unlink(missing_ok=True)
        _remove(self.results)


@contextmanager
def locked(job: Job) -> Iterator[State]:
    """The state of the only job that writes ``job.out``. It is removed afterwards if it holds nothing of use.

    Object storage has no lock. There the names of parts keep two jobs from mixing their results.
    """
    assert job.out is not None
    out, state, held = job.out, State(job.out), ExitStack()
    try:
        if not isinstance(out, Url):
            state.folder.mkdir(exist_ok=True)
            held.enter_context(FileLock(state.folder / "lock").acquire(blocking=False))
    except Timeout:
        raise Refusal(f"{out}: another job is writing this. Wait for it, or choose another --out.") from None
    except OSError as error:
        raise Refusal(f"{out}: can't write here: {str(error.strerror).lower()}. Choose another --out.") from None
    try:
        with held:
            if state.has_results and not (job.resume or job.overwrite):
                raise Refusal(
                    f"{out}: a job for this is unfinished. Pass --resume to go on, or --overwrite to drop it."
                )
            if not isinstance(out, Url):
                clear_drafts(out)
                protect(out, not job.overwrite)
            yield state
    except BaseException as error:
        if isinstance(error, FileExistsError) and error.filename == str(out):
            # The result lies whole beside the output.
            state.drop_results()
        if state.has_results and not isinstance(error, Refusal):
            logger.info("what is finished is kept in %s; to go on, run the same command with --resume", state.folder)
        raise
    finally:
        with suppress(OSError):
            if state.is_own and not (state.has_results or state.receipt.exists()):
                _remove(state.folder)


def identity_of(job: Job, summary: Summary) -> dict[str, Any]:
    """All that decides the output. The keys are nouns for messages."""
    return {
        "version of sgtgeo": __version__,
        "input": summary.checksum.hex(),
        "model": job.model.fingerprint,
        # A limit changes no entity, and raising it is how to go on after it stopped the job.
        "--set": {name: str(value) for name, value in job.model.settings.items() if name != "max_edges"},
        "--trees": [digest(path) for path in job.model.trees],
        "--names": hashlib.sha256(json.dumps(job.model.names).encode()).hexdigest(),
        "--patterns": hashlib.sha256(json.dumps([pattern[:2] for pattern in job.model.patterns]).encode()).hexdigest(),
        "choice of what to hide": job.redactor and job.redactor.digest,
        "kind of output": output_format(job.out, job.to),
    }


def _change(path: Path, identity: dict[str, Any]) -> str | None:
    stored = json.loads(path.read_bytes())
    return next((name for name in identity if stored.get(name) != identity[name]), None)


def _store(path: Path, identity: dict[str, Any]) -> None:
    with open_file(path) as write:
        write(json.dumps(identity, indent=2).encode() + b"\n")


def _digest(out: Path) -> str:
    """Objects are not fetched for this. One that is changed has a new time."""
    if not isinstance(out, Url):
        return digest(out)
    with listing_once():
        objects = [(path.name, path.stat().st_size, path.stat().st_mtime_ns) for path in out.iterdir()]
    return hashlib.sha256(json.dumps(sorted(objects)).encode()).hexdigest()


def _remove(folder: Path) -> None:
    if isinstance(folder, Url):
        folder.unlink(missing_ok=True)
    elif folder.exists():
        shutil.rmtree(folder)
