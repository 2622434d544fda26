"""Step 4: the runs of the studies that still lack results."""

import math
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import torch
from transformers import AutoConfig

from experiments.corpora import Corpus
from experiments.gpu.inputs import ENCODER
from experiments.gpu.task import Result, Setup, count_cores
from experiments.needs import missing
from experiments.run import corpus_of, distinct
from experiments.store import PUBLISHED, Store
from experiments.study import Run, read_study
from experiments.worker import record_run
from sgtgeo import SgtgeoError

STUDIES = Path(__file__).parents[1] / "studies"

_SEEDS = (0, 1, 2)
# The most useful first: each with the seeds that overrule its own, which are as few as a CPU could afford.
_QUEUE = {
    "small/batches.toml": (),
    "small/peers.toml": _SEEDS,
    "gpu/paper_graphs.toml": (),
    **dict.fromkeys(["small/table6.toml", "small/table3.toml", "small/presets.toml"], _SEEDS),
    **dict.fromkeys(["small/table4.toml", "small/table5.toml", "small/table2.toml"], _SEEDS),
    "paper/*.toml": (),
}
_MINILM = {"num_hidden_layers": 6, "hidden_size": 384, "vocab_size": 30522}


def plan(setup: Setup, own: Store) -> Iterator[tuple[Run, Corpus] | Result]:
    """The runs that neither ``own`` nor the published results have, in order; and why others can't be made here."""
    config = AutoConfig.from_pretrained(ENCODER)
    if not setup.small and any(getattr(config, name, None) != value for name, value in _MINILM.items()):
        raise SgtgeoError(f"--encoder is not {ENCODER}, whose name the runs would carry. Give a copy of that.")
    runs: list[Run] = []
    studies: dict[str, str] = {}
    for pattern, seeds in _QUEUE.items():
        for path in sorted(STUDIES.glob(pattern)):
            study = read_study(path, {"epochs": 1}, [0]) if setup.small else read_study(path, seeds=seeds)
            runs += study.runs
            studies = dict.fromkeys((run.id for run in study.runs), study.name) | studies
    skipped = defaultdict(list)
    for run in distinct(runs):
        try:
            corpus = corpus_of(run, setup.data)
            digest = corpus.digest()
            if own.finished(run, digest) or Store(PUBLISHED).finished(run, digest):
                continue
            reason = missing(run, corpus)
        except SgtgeoError as error:
            reason = str(error)
        if reason:
            skipped[reason].append(studies[run.id])
        else:
            yield run, corpus
    for reason, names in skipped.items():
        yield {"skipped": len(names), "of": sorted(set(names)), "reason": reason}


def work(setup: Setup, run: Run, corpus: Corpus, store: Store, models: Path, commit: str, at_once: int) -> None:
    torch.set_num_threads(math.ceil(count_cores() / at_once))
    record_run(run, corpus, store, models, commit, at_once)
