"""One run: train, tag dev and test, and record the result. It has a process to itself."""

import hashlib
import json
import logging
import time
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from filelock import FileLock

import sgtgeo
import sgtgeo.training
from experiments import machine
from experiments.corpora import Corpus
from experiments.revisions import revision_of
from experiments.store import Store
from experiments.study import Run
from experiments.systems import load_system, trainer_of
from experiments.uncertainty import calibration_error
from sgtgeo import Document
from sgtgeo.cli.libraries import quiet_libraries
from sgtgeo.cli.terminal import MessageHandler
from sgtgeo.formats.plumbing.output import open_file
from sgtgeo.metrics import Counts
from sgtgeo.metrics.groups import GROUP_ORDER
from sgtgeo.text import segment

logger = logging.getLogger("sgtgeo")


def work(run: Run, corpus: Corpus, store: Store, models: Path, commit: str, device: str | None) -> None:
    logger.addHandler(MessageHandler())
    logger.setLevel(logging.INFO)
    quiet_libraries()
    machine.confine_to(device)
    record_run(run, corpus, store, models, commit)


def record_run(run: Run, corpus: Corpus, store: Store, models: Path, commit: str, at_once: int = 1) -> None:
    """``at_once`` is the number of runs that share the device, which makes this one's times its own kind."""
    corpus = replace(corpus, draw=run.draw)
    place = machine.describe() + (f", {at_once} runs at once" if at_once > 1 else "")
    system, data = load_system(run.system), corpus.digest()
    settings = json.dumps(run.settings, separators=(",", ":"))
    # What is left there from other data, other code or another preset's values must not be taken for this run's.
    trainer = trainer_of(run.system)
    made_from = data + settings + revision_of(trainer, run.settings, run.draw is not None)
    folder = models / f"{run.model}-{hashlib.sha256(made_from.encode()).hexdigest()[:8]}"
    folder.mkdir(parents=True, exist_ok=True)
    # Runs that share a model may be in different shards.
    with FileLock(folder / ".lock"):
        if not (folder / "trained.json").exists():
            started = time.monotonic()
            facts = load_system(trainer).train(corpus, run.settings, folder / "model")
            facts = {"train_seconds": round(time.monotonic() - started, 1), **facts}
            facts |= {"peak_gib": round(machine.peak_gib(), 2), "machine": place, "commit": commit}
            with open_file(folder / "trained.json") as sink:
                sink(json.dumps(facts).encode())

    row = {name: run.settings.get(name) for name in ("encoder", "preset", "graph", "context")}
    row |= {name: getattr(run, name) for name in ("corpus", "system", "supervision", "seed", "revision")}
    row |= {"run": run.id, "data": data, "settings": settings, **json.loads((folder / "trained.json").read_bytes())}
    if trainer != run.system:
        row.pop("edges_a_word", None)
    documents = []
    for split in ("dev", "test") if run.score_test else ("dev",):
        gold = corpus.read(split)
        started = time.monotonic()
        found = system.tag(folder / "model", corpus, [replace(d, entities=[], label_source="none") for d in gold])
        seconds = time.monotonic() - started
        predicted = [replace(document, label_source="model") for document in found]
        counts = [{"split": split, **counts} for counts in _counts(gold, predicted)]
        report, error = sgtgeo.score(gold, predicted), calibration_error(gold, predicted)
        row |= {f"{split}_{name}": round(100 * getattr(report, name), 2) for name in ("precision", "recall", "f1")}
        row[f"{split}_ece"] = None if error is None else round(error, 4)
        row["words_a_second"] = round(sum(document["words"] for document in counts) / seconds)
        documents += counts
        (folder / f"{run.system}-{split}.jsonl").unlink(missing_ok=True)
        sgtgeo.write(predicted, folder / f"{run.system}-{split}.jsonl")
        logger.info("%s F1 %.2f", split, 100 * report.f1)
    store.put(row, documents)


def _counts(gold: Sequence[Document], predicted: Sequence[Document]) -> Iterator[dict[str, Any]]:
    """For each document its length, and its mentions in all and by how often their text is a mention there."""
    nothing = Counts(gold=0, predicted=0, correct=0)
    for truth, guess in zip(gold, predicted, strict=True):
        report = sgtgeo.score([truth], [guess])
        groups = {"": report} | {f"_{name}": report.by_repeats.get(name, nothing) for name in GROUP_ORDER["by_repeats"]}
        yield {"words": segment(truth).num_words} | {
            kind + suffix: getattr(counts, kind)
            for suffix, counts in groups.items()
            for kind in ("gold", "predicted", "correct")
        }
