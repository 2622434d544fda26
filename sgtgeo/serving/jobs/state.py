"""The hidden folder beside a job's output, which says what the job is and holds what it has finished."""

import hashlib
import json
import logging
import os
import shutil
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from sgtgeo import __version__
from sgtgeo.drafts import clear_drafts, replacing
from sgtgeo.errors import SgtgeoError
from sgtgeo.serving.jobs.source import Survey
from sgtgeo.serving.recipe import Recipe

logger = logging.getLogger(__name__)


class State:
    """``results`` is a folder for the job's own files. Once it holds any, the job can be resumed."""

    def __init__(self, out: Path) -> None:
        self._out = out
        target = Path(os.path.realpath(out))
        # Not the whole name, which may be as long as a name can be.
        self.folder = target.with_name(f".{target.name[:40]}-{zlib.crc32(os.fsencode(target.name)):08x}.job")
        self.results, self._identity = self.folder / "results", self.folder / "job.json"

    @property
    def has_results(self) -> bool:
        return self._identity.is_file() and any(self.results.glob("[!.]*"))

    def begin(self, identity: dict[str, Any], *, resume: bool) -> None:
        """Go on with a job of the same ``identity``, whose keys are nouns for messages, or else start afresh."""
        if resume and self.has_results:
            before = json.loads(self._identity.read_bytes())
            if changed := [name for name in identity if before.get(name) != identity[name]]:
                raise Refusal(
                    f"{self._out}: can't resume, since the job began with another {changed[0]}. "
                    "Put that back, or pass --overwrite in place of --resume to start again."
                )
            return
        if resume:
            logger.info("%s: no unfinished job is there, so this one starts at the beginning", self._out)
        self._identity.unlink(missing_ok=True)
        with suppress(FileNotFoundError):
            shutil.rmtree(self.results)
        self.results.mkdir()
        with replacing(self._identity) as draft:
            draft.write_text(json.dumps(identity, indent=2) + "\n", encoding="utf-8")


class Refusal(SgtgeoError):
    """A job that is not to be started. Its message is all the advice there is."""


@contextmanager
def claimed(out: Path, *, resume: bool, overwrite: bool) -> Iterator[State]:
    """The state of the only job that writes ``out``. It is removed afterwards, unless the job fails with results."""
    state, is_done = State(out), False
    try:
        state.folder.mkdir(exist_ok=True)
        held = FileLock(state.folder / "lock").acquire(blocking=False)
    except Timeout:
        raise Refusal(f"{out}: another job is writing this. Wait for it, or choose another --out.") from None
    except OSError as error:
        raise Refusal(f"{out}: can't write here: {str(error.strerror).lower()}. Choose another --out.") from None
    try:
        with held:
            if state.has_results and not (resume or overwrite):
                raise Refusal(
                    f"{out}: a job for this is unfinished. Pass --resume to go on, or --overwrite to drop it."
                )
            clear_drafts(out)
            yield state
        is_done = True
    except BaseException as error:
        if state.has_results and not isinstance(error, Refusal):
            logger.info("what is finished is kept in %s; to go on, run the same command with --resume", state.folder)
        raise
    finally:
        if is_done or not state.has_results:
            shutil.rmtree(state.folder, ignore_errors=True)


def identity(recipe: Recipe, survey: Survey, output: str) -> dict[str, Any]:
    """All that decides the results. ``output`` says in what form they are kept."""
    return {
        "version of sgtgeo": __version__,
        "input": survey.digest,
        "model": recipe.fingerprint,
        # A limit changes no entity, and raising it is how to go on after it stopped the job.
        "--set": {name: str(value) for name, value in recipe.settings.items() if name != "max_edges"},
        "--trees": [_digest(path) for path in recipe.trees],
        "--names": hashlib.sha256(json.dumps(recipe.names).encode()).hexdigest(),
        "kind of output": output,
    }


def _digest(path: Path) -> str:
    digest = hashlib.sha256()
    for found in sorted(filter(Path.is_file, [path, *path.rglob("*")])):
        with found.open("rb") as file:
            digest.update(hashlib.file_digest(file, "sha256").digest())
    return digest.hexdigest()
