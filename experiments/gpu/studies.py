"""Step 4: the runs of the studies that still lack results."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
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

# The most useful first.
_QUEUE = (
    *("small/peers.toml", "small/table6_long.toml", "small/table4.toml", "small/table3.toml", "small/presets.toml"),
    *("small/few_tuning.toml", "small/few.toml", "small/partial.toml", "small/curve.toml"),
    *("small/variants.toml", "small/table5.toml", "small/batches.toml", "small/table2.toml", "paper/*.toml"),
)
_MINILM = {"num_hidden_layers": 6, "hidden_size": 384, "vocab_size": 30522}


def plan(setup: Setup, own: Store, paths: Sequence[Path]) -> Iterator[tuple[Run, Corpus] | Result]:
    """The runs that neither ``own`` nor the published results have, in order; and why others can't be made here.

    Args:
        paths: The studies. Without any, the project's own.
    """
    config = AutoConfig.from_pretrained(ENCODER)
    if not setup.small and any(getattr(config, name, None) != value for name, value in _MINILM.items()):
        raise SgtgeoError(f"--encoder is not {ENCODER}, whose name the runs would carry. Give a copy of that.")
    runs: list[Run] = []
    studies: dict[str, str] = {}
    for path in paths or [path for pattern in _QUEUE for path in sorted(STUDIES.glob(pattern))]:
        study = read_study(path, {"epochs": 1}, [0]) if setup.small else read_study(path)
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


def work(
    setup: Setup, runs: Sequence[Run], corpus: Corpus, store: Store, models: Path, commit: str, at_once: int
) -> Iterator[str]:
    """``runs`` share a model. Yields the id of each as it is recorded."""
    torch.set_num_threads(math.ceil(count_cores() / at_once))
    for run in runs:
        record_run(run, corpus, store, models, commit, at_once)
        yield run.id
