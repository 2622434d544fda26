"""The CPU time of each command and Python entry, on one short document and on many.

    python -m experiments.benchmarks.commands LABELLED MODEL [--sizes 1,1000,100000] [--limit 60] [--only ROW]...

A document is a labelled sentence of LABELLED. Where those run out they come again, each with its number added, so
that no two texts are equal. Each cell is one run, on one thread:

- The first column is a new process, with its imports and the model's loading.
- The others run in a fork of a process that has imported everything. The Python entries have their model already.

A size that the one before says would take over --limit seconds is cut to a tenth until it fits, and the cell says so.
"""

import argparse
import gc
import os
import subprocess
import sys
import traceback
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import redirect_stderr, redirect_stdout
from dataclasses import replace
from functools import cache, partial
from importlib import import_module
from io import StringIO
from itertools import cycle, islice, pairwise
from pathlib import Path
from resource import RUSAGE_CHILDREN, getrusage
from tempfile import TemporaryDirectory
from typing import Any

import sgtgeo
from sgtgeo import Document, Entity
from sgtgeo.text import segment

_MODEL, _NAMES = "model", "names.tsv"


def command(line: str) -> Callable[[], None]:
    def run() -> None:
        from sgtgeo.cli import main

        try:
            main(line.split())
        except SystemExit as exit:
            if exit.code:
                raise

    return run


@cache
def tagger() -> Any:
    return sgtgeo.Tagger.from_pretrained(f"../{_MODEL}", device="cpu")


def dataset() -> None:
    from sgtgeo.datasets import SpanGraphDataset

    SpanGraphDataset("cache", files="gold.jsonl", encoder=f"../{_MODEL}/encoder")


_ON = f"../{_MODEL} gold.jsonl --device cpu"
_SETTINGS = f"--encoder ../{_MODEL}/encoder --device cpu"
ROWS: dict[str, Callable[[], object]] = {
    "`convert`, jsonl to jsonl": command("convert gold.jsonl"),
    "`convert`, jsonl to CoNLL": command("convert gold.jsonl --to conll"),
    "`score`": command("score gold.jsonl gold.jsonl"),
    "`sgtgeo.link`": lambda: sgtgeo.link(sgtgeo.read("gold.jsonl"), f"../{_NAMES}"),
    "`sgtgeo.redact`": lambda: sgtgeo.redact(sgtgeo.read("gold.jsonl")),
    "`inspect`": command(f"inspect gold.jsonl {_SETTINGS}"),
    "A dataset, built": dataset,
    "A dataset, from its cache": dataset,
    "`predict`": command(f"predict {_ON} --out tagged.jsonl --overwrite"),
    "`evaluate --errors`": command(f"evaluate {_ON} --errors errors.csv --overwrite"),
    "`review`, half of it labelled": command(f"review ../{_MODEL} mixed.jsonl --device cpu"),
    "`redact`": command(f"redact {_ON}"),
    "`Tagger.graphs`": lambda: deque(tagger().graphs(sgtgeo.read("gold.jsonl")), 0),
    "`train --dry-run`": command(f"train gold.jsonl --out trained {_SETTINGS} --dry-run"),
}


def sentences(path: Path) -> Iterator[Document]:
    """Those with entities first, so that even one document can be scored."""
    found = []
    for document in sgtgeo.read(path):
        words = segment(document)
        for first, stop in pairwise(words.bounds):
            start, end = int(words.starts[first]), int(words.ends[stop - 1])
            inside = [e for e in document.entities if start <= e.start and e.end <= end and not e.fragments]
            moved = [Entity(e.start - start, e.end - start, e.label) for e in inside]
            found.append(Document(document.text[start:end], moved))
    found.insert(0, found.pop(next(place for place, document in enumerate(found) if document.entities)))
    for number, document in enumerate(cycle(found)):
        yield replace(document, id=str(number), text=document.text + f" [{number}]" * (number >= len(found)))


def spent(start: Callable[[], int]) -> float | None:
    """The CPU seconds of the child that ``start`` runs to its end; ``None`` if its status is not 0."""
    before = getrusage(RUSAGE_CHILDREN)
    status, after = start(), getrusage(RUSAGE_CHILDREN)
    return None if status else after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def forked(work: Callable[[], object]) -> int:
    sys.stdout.flush()
    if child := os.fork():
        return os.waitpid(child, 0)[1]
    status = 1
    try:
        quietly(work)
        status = 0
    except Exception:
        traceback.print_exc()
    finally:
        os._exit(status)


def quietly(work: Callable[[], object]) -> None:
    """Its messages are shown only if it fails."""
    with Path(os.devnull).open("w") as nowhere, redirect_stdout(nowhere), redirect_stderr(messages := StringIO()):
        try:
            work()
        except SystemExit:
            print(messages.getvalue(), file=sys.__stderr__)
            raise


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("labelled", type=Path)
    parser.add_argument("model", type=Path)
    parser.add_argument("--sizes", default="1,1000,100000", help="numbers of documents; 1 is timed in a new process")
    parser.add_argument("--limit", type=float, default=60, help="the most seconds that a cell should take")
    parser.add_argument("--only", action="append", default=[], help="rows whose name has this")
    options = parser.parse_args()
    sizes = list(map(int, options.sizes.split(",")))
    documents = list(islice(sentences(options.labelled), max(*sizes, 1_000)))
    os.environ.update(OMP_NUM_THREADS="1", PYTHONPATH=str(Path(__file__).parents[2]), HF_HUB_DISABLE_PROGRESS_BARS="1")
    with TemporaryDirectory() as temporary:
        Path(temporary, _MODEL).symlink_to(options.model.absolute())
        names = {(entity.label, " ".join(entity.text.split())) for d in documents[:1_000] for entity in d.entities}
        rows = (f"{label}\t{name}\tID{number}\n" for number, (label, name) in enumerate(sorted(names)))
        Path(temporary, _NAMES).write_text("type\tname\tid\n" + "".join(rows), encoding="utf-8")

        @cache
        def folder(size: int) -> Path:
            (path := Path(temporary, str(size))).mkdir()
            sgtgeo.write(documents[:size], path / "gold.jsonl")
            mixed = (Document(d.text) if number % 2 else d for number, d in enumerate(documents[:size]))
            sgtgeo.write(mixed, path / "mixed.jsonl")
            return path

        def timed(name: str, size: int) -> float | None:
            os.chdir(folder(size))
            if size > 1:
                return spent(partial(forked, ROWS[name]))
            code = f"from experiments.benchmarks.commands import *; quietly(ROWS[{name!r}])"
            return spent(lambda: subprocess.run([sys.executable, "-c", code], check=False).returncode)

        os.chdir(folder(1))
        tagger().predict(documents[0])
        for module in ("cli", "datasets", "inspection", "review.worklist", "training.run"):
            import_module(f"sgtgeo.{module}")
        # As in a command, and so that no fork searches what it has inherited.
        gc.set_threshold(100_000)
        gc.freeze()
        words = sum(len(document.text.split()) for document in documents) / len(documents)
        print(f"CPU seconds; a document has {words:.0f} words.\n")
        print(f"| Documents | {' | '.join(f'{size:,}' for size in sizes)} |\n|---|{'--:|' * len(sizes)}")
        cut: dict[tuple[Any, int], int] = {}
        for name in (name for name in ROWS if any(part in name for part in options.only or [""])):
            cells, pace, last = [], 0.0, 0
            for size in sizes:
                # A row that follows another with the same work needs that one's cache, and so its size.
                run = cut.get((ROWS[name], size), size)
                while run * pace > options.limit and run // 10 > last:
                    run //= 10
                seconds, cut[ROWS[name], size], last = timed(name, run), run, run
                pace = (seconds or 0) / run if run > 1 else 0
                cells.append("refused" if seconds is None else f"{seconds:.1f}" + f" for {run:,}" * (run < size))
            print(f"| {name} | {' | '.join(cells)} |", flush=True)
    # Else Triton reports leaks at the exit.
    gc.unfreeze()


if __name__ == "__main__":
    main()
