"""The output folder, whose five files say how far the command has come."""

import json
import shutil
from collections.abc import Mapping
from pathlib import Path
from typing import Any
from zipfile import ZipFile

from filelock import FileLock

from experiments.processes import Ended
from experiments.store import Store
from sgtgeo import SgtgeoError
from sgtgeo.cli.terminal import visible
from sgtgeo.drafts import replacing
from sgtgeo.formats.plumbing.output import open_file

ARCHIVE = "runs.zip"
_FIRST_PASSES = "first_passes.zip"


class Journal:
    """Prints and writes each result as it arrives.

    Args:
        scratch: Holds the folders that the two archives are made from.
        private: Local paths, with the words that take their place in a result.
    """

    def __init__(self, folder: Path, scratch: Path, device: str, private: Mapping[Path, str]) -> None:
        self.log, self.store = folder / "log.txt", Store(scratch / "results")
        self.first_passes = scratch / "first_passes"
        self.failed, self._ended = False, set[str]()
        self._path, self._device = folder / "measurements.json", device
        names = {str(form): word for path, word in private.items() for form in (path.absolute(), path.resolve())}
        self._private = sorted(names.items(), key=lambda pair: -len(pair[0]))
        self._tasks: dict[str, dict[str, Any]] = {}
        folder.mkdir(parents=True, exist_ok=True)
        if self._path.exists():
            try:
                earlier = json.loads(self._path.read_bytes())
                then, self._tasks = earlier["device"], earlier["tasks"]
            except (ValueError, LookupError, TypeError):
                raise SgtgeoError(f"{self._path}: this command did not write it. Choose another --out.") from None
            if then != device:
                raise SgtgeoError(f"{folder}: holds results for {then}, not {device}. Choose another --out.")
        for archive, unpacked in ((ARCHIVE, self.store.folder), (_FIRST_PASSES, self.first_passes)):
            if (folder / archive).exists():
                shutil.unpack_archive(folder / archive, unpacked)

    def state(self, task: str) -> str | None:
        """``unfinished``, ``failed`` or ``done``, once it has been begun."""
        return self._tasks.get(task, {}).get("state")

    def is_open(self, task: str) -> bool:
        """It is not done, and has not failed since this command began."""
        return self.state(task) != "done" and task not in self._ended

    def begin(self, task: str, **facts: Any) -> None:
        """What an earlier attempt gave is dropped."""
        self._tasks[task] = {"state": "unfinished", **facts, "results": []}
        self._save()

    def add(self, task: str, result: Mapping[str, Any]) -> None:
        text = self._public(json.dumps(result, ensure_ascii=False))
        self._tasks[task]["results"].append(json.loads(text))
        self._save()
        print(visible(f"{task}: {text}"), flush=True)

    def end(self, task: str, ended: Ended) -> None:
        cause = ended.cause and self._public(ended.cause)
        self._tasks[task] |= {"state": "failed" if cause else "done", "seconds": ended.seconds, "cause": cause}
        self._ended.add(task)
        self._save()
        self._announce(task, ended.seconds, cause)

    def end_run(self, run: str, cause: str | None) -> None:
        """Its own process has put a successful run into ``store``."""
        cause = cause and self._public(cause)
        if cause:
            self.store.fail(run, cause)
        self.export()
        row = self.store.rows().get(run, {})
        scores = "".join(f"  {column} {row[column]}" for column in ("dev_f1", "test_f1") if row.get(column))
        self._announce(run + scores, float(row.get("train_seconds") or 0), cause)

    def export(self) -> None:
        """Write the runs and the first passes that there are so far, without their models."""
        if passes := sorted(self.first_passes.glob("[!.]*.npz.xz")):
            with replacing(self._path.with_name(_FIRST_PASSES)) as draft, ZipFile(draft, "w") as packed:
                for path in passes:
                    packed.write(path, path.name)
        folder = self.store.folder
        if folder.exists():
            with FileLock(folder / ".lock"):
                archive = Path(shutil.make_archive(str(folder), "zip", folder))
                for source, name in ((archive, ARCHIVE), (folder / "runs.csv", "runs.csv")):
                    if source.exists():
                        with open_file(self._path.with_name(name)) as sink:
                            sink(source.read_bytes())

    def _announce(self, name: str, seconds: float, cause: str | None) -> None:
        self.failed |= bool(cause)
        print(visible(f"failed  {name}: {cause}" if cause else f"done    {name}  ({seconds:.0f} s)"), flush=True)

    def _public(self, text: str) -> str:
        for path, word in self._private:
            text = text.replace(path, word)
        return text

    def _save(self) -> None:
        with open_file(self._path) as sink:
            sink(json.dumps({"device": self._device, "tasks": self._tasks}, indent=1).encode())
