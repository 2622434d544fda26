"""Step 4: the runs of the studies that still lack results, and first passes for the benchmark of variants."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path

import torch
from transformers import AutoConfig

from experiments.corpora import Corpus, find_corpus
from experiments.gpu.inputs import ENCODER
from experiments.gpu.task import Result, Setup, Training, count_cores
from experiments.needs import missing
from experiments.run import corpus_of, distinct
from experiments.store import PUBLISHED, Store
from experiments.study import Run, Study, read_study
from experiments.variants import first_passes
from experiments.worker import record_run
from sgtgeo import SgtgeoError

STUDIES = Path(__file__).parents[1] / "studies"

# The most useful first. The first passes come after the first study.
_QUEUE = (
    *("small/table6_long.toml", "small/peers.toml", "small/table4.toml", "small/table3.toml", "small/presets.toml"),
    *("small/few_tuning.toml", "small/few.toml", "small/partial.toml", "small/curve.toml", "small/table5.toml"),
    *("small/batches.toml", "small/paper_tuning.toml", "small/table2.toml", "paper/*.toml"),
)
_MINILM = {"num_hidden_layers": 6, "hidden_size": 384, "vocab_size": 30522}
_FOLDS = 3
_SMALL_MODELS = 2


def plan(
    setup: Setup, own: Store, paths: Sequence[Path], with_runs: bool, corpora: Sequence[str]
) -> Iterator[Training | Result]:
    """What is still to be trained, in order; and why the rest can't be trained here.

    Args:
        own: Its runs, like the published ones, are not made again.
        paths: The studies. Without any, the project's own.
        corpora: Those that are to get first passes.
    """
    config = AutoConfig.from_pretrained(ENCODER)
    if not setup.small and any(getattr(config, name, None) != value for name, value in _MINILM.items()):
        raise SgtgeoError(f"--encoder is not {ENCODER}, whose name the runs would carry. Give a copy of that.")
    paths = (paths or [path for pattern in _QUEUE for path in sorted(STUDIES.glob(pattern))]) if with_runs else []
    studies = [read_study(path, {"epochs": 1}, [0]) if setup.small else read_study(path) for path in paths]
    skipped: dict[str, list[str]] = defaultdict(list)
    models, passes = _models(setup, own, studies, skipped), []
    for name in corpora:
        try:
            passes.append(Training(name, find_corpus(setup.data, name, trees=False, dictionary=False), []))
        except SgtgeoError as error:
            skipped[str(error)].append("first passes")
    first = {run.model for study in studies[:1] for run in study.runs}
    yield from (model for model in models if model.name in first)
    yield from passes
    yield from (model for model in models if model.name not in first)
    for reason, names in skipped.items():
        yield {"skipped": len(names), "of": sorted(set(names)), "reason": reason}


def _models(setup: Setup, own: Store, studies: Sequence[Study], skipped: dict[str, list[str]]) -> list[Training]:
    """Those of the unfinished runs. One that can't be made here adds its study to ``skipped``, under the reason."""
    names = {run.id: study.name for study in reversed(studies) for run in study.runs}
    models: dict[str, Training] = {}
    for run in distinct(run for study in studies for run in study.runs):
        try:
            corpus = corpus_of(run, setup.data)
            digest = corpus.digest()
            if own.finished(run, digest) or Store(PUBLISHED).finished(run, digest):
                continue
            reason = missing(run, corpus)
        except SgtgeoError as error:
            reason = str(error)
        if reason:
            skipped[reason].append(names[run.id])
        else:
            models.setdefault(run.model, Training(run.model, corpus, [])).runs.append(run)
    return list(islice(models.values(), max(_SMALL_MODELS - len(own.rows()), 0) if setup.small else None))


def work(
    setup: Setup, runs: Sequence[Run], corpus: Corpus, store: Store, models: Path, commit: str, at_once: int
) -> Iterator[str]:
    """``runs`` share a model. Yields the id of each as it is recorded."""
    _share_cores(at_once)
    for run in runs:
        record_run(run, corpus, store, models, commit, at_once)
        yield run.id


def first_pass(setup: Setup, name: str, corpus: Corpus, folder: Path, at_once: int) -> None:
    """At the default epochs, with folds. Those of dev and test are stored first, and outlast a job's end."""
    _share_cores(at_once)
    brief = {"epochs": 3, "batch_tokens": 128, "small_data": False, "folds": 2} if setup.small else {}
    folder.mkdir(exist_ok=True)
    first_passes.make(corpus, name, folder, {"encoder": ENCODER, "folds": _FOLDS, **brief}, None)


def _share_cores(at_once: int) -> None:
    torch.set_num_threads(math.ceil(count_cores() / at_once))
