"""F1 against speed on a CPU, from raw text to entities, beside the peers'.

OMP_NUM_THREADS=1 python -m experiments.benchmarks.tagging MODELS --data CORPORA [--plot FILE]

MODELS has a folder for each corpus, with a folder for each model in it: sgtgeo's, and one named spacy.
"""

import argparse
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import pandas as pd
import torch
import transformers

import sgtgeo
from experiments import machine
from experiments.benchmarks.peers.token_classifier import Pipeline
from experiments.benchmarks.serving.latency import to_first_line
from experiments.corpora import find_corpus
from experiments.options import exit_on_mistake
from sgtgeo import Document, Tagger
from sgtgeo.cli.libraries import quiet_libraries

_CPU = torch.device("cpu")
_RUNS = Path(__file__).parents[1] / "results/runs.csv"
_TITLES = {"bc5cdr": "BC5CDR", "redocred": "Re-DocRED"}
_SPACY, _PIPELINE = "spaCy", "transformers pipeline"
# A quick system has more rounds than a slow one. The pipeline has no F1 to measure, so a part of the text will do.
_SECONDS, _MOST_ROUNDS, _PIPELINE_DOCUMENTS = 6, 5, 40
_WARM_UP_DOCUMENTS, _STARTS = 8, 2
_SPACY_BATCHES, _PIPELINE_BATCHES = (4, 16, 64, 1000), (8, 16, 32)
_SPACY_PROGRAM = "import spacy, sys; print(spacy.load(sys.argv[1])(open(sys.argv[2]).read()).ents)"
_PIPELINE_PROGRAM = (
    "import transformers, sys; print(transformers.pipeline('ner', sys.argv[1])(open(sys.argv[2]).read()))"
)

Tag = Callable[[Sequence[Document]], list[Document]]


class Row(NamedTuple):
    """``how`` is the precision or the batch size. ``on_record`` says which figures come from ``runs.csv``."""

    system: str
    how: str
    f1: float | None
    speed: float
    start: float | None
    on_record: str = ""


def count_words(documents: Sequence[Document]) -> int:
    """Between spaces, since each system has tokens of its own."""
    return sum(len(document.text.split()) for document in documents)


def timed(tag: Tag, documents: Sequence[Document]) -> float:
    started = time.perf_counter()
    tag(documents)
    return time.perf_counter() - started


def fastest(tag: Callable[..., list[Document]], sample: Sequence[Document], sizes: Sequence[int]) -> tuple[int, Tag]:
    """The ``batch_size`` at which ``tag`` is quickest, and ``tag`` with it."""
    tag(sample)
    calls = {size: partial(tag, batch_size=size) for size in sizes}
    best = min(calls, key=lambda size: timed(calls[size], sample))
    return best, calls[best]


def measure(load: Callable[..., Tag], warm_up: Sequence[Document], gold: Sequence[Document]) -> tuple[float, float]:
    """F1, and the median words a second. Each round loads the model again, so that no cache of words knows the text."""
    texts, rounds = [Document(document.text) for document in gold], list[float]()
    while not rounds or (sum(rounds) < _SECONDS and len(rounds) < _MOST_ROUNDS):
        tag = load()
        tag(warm_up)
        started = time.perf_counter()
        found = tag(texts)
        rounds.append(time.perf_counter() - started)
    return 100 * sgtgeo.score(gold, found).f1, count_words(texts) / median(rounds)


def rows_of(models: Path, data: Path, pipeline: Path, sentence: Path | None) -> Iterator[Row]:
    """For one corpus. The time to the first result is measured if there is a file with a ``sentence``."""
    corpus = find_corpus(data, models.name, trees=False, dictionary=False)
    dev, test = [Document(document.text) for document in corpus.read("dev")], corpus.read("test")
    warm_up = dev[:_WARM_UP_DOCUMENTS]

    def start(*arguments: object) -> float | None:
        return min(to_first_line(*arguments, sentence) for _ in range(_STARTS)) if sentence else None

    for folder in sorted(config.parent for config in models.glob("*/sgtgeo.json")):
        precision = Tagger.from_pretrained(folder, device=_CPU)._model.network.encoder.precision
        scores = measure(lambda folder=folder: Tagger.from_pretrained(folder, device=_CPU).predict, warm_up, test)
        yield Row(f"sgtgeo, {folder.name}", precision, *scores, start("-m", "sgtgeo", "predict", folder))
    if (folder := models / "spacy").is_dir():
        from experiments.benchmarks.peers import spacy_ner

        size, _ = fastest(spacy_ner.load(folder), dev[:100], _SPACY_BATCHES)
        scores = measure(lambda: partial(spacy_ner.load(folder), batch_size=size), warm_up, test)
        yield Row(_SPACY, f"batches of {size}", *scores, start("-c", _SPACY_PROGRAM, folder))
    size, tag = fastest(Pipeline.load(pipeline, device="cpu"), warm_up, _PIPELINE_BATCHES)
    speed = count_words(test[:_PIPELINE_DOCUMENTS]) / timed(tag, test[:_PIPELINE_DOCUMENTS])
    own, other = (_on_record(models.name, system) for system in ("token_classifier", "spanmarker"))
    f1, note = (None, "") if own is None else (own.test_f1, "F1")
    yield Row(_PIPELINE, f"fp32, sorted batches of {size}", f1, speed, start("-c", _PIPELINE_PROGRAM, pipeline), note)
    if own is not None and other is not None:
        speed *= other.words_a_second / own.words_a_second
        yield Row("SpanMarker", "", other.test_f1, speed, None, "F1, and speed against the pipeline")


def _on_record(corpus: str, system: str) -> Any:
    """The means over the seeds of the settings that are best on dev, or ``None``."""
    runs = pd.read_csv(_RUNS).dropna(subset="test_f1")
    runs = runs[(runs.corpus == corpus) & (runs.system == system) & (runs.supervision == "full")]
    means = runs.groupby(runs.run.str.replace(r"-\d+$", "", regex=True))[["dev_f1", "test_f1", "words_a_second"]].mean()
    return means.loc[means.dev_f1.idxmax()] if len(means) else None


def save_idle_classifier(encoder: str, folder: Path) -> None:
    """Its head finds nothing, which spares the pipeline the work of grouping entities."""
    model = transformers.AutoModelForTokenClassification.from_pretrained(encoder, id2label={0: "O", 1: "B-X", 2: "I-X"})
    model.config.unit = "sentence"
    model.classifier.bias.data[0] = 100
    model.save_pretrained(folder)
    transformers.AutoTokenizer.from_pretrained(encoder).save_pretrained(folder)


def table(corpus: str, rows: Sequence[Row]) -> str:
    speeds = {row.system: row.speed for row in rows}
    lines = [
        f"| {_TITLES.get(corpus, corpus)} | Runs as | Test F1 | Words a second | × spaCy | × pipeline "
        "| First result | From earlier runs |",
        "|---|---|--:|--:|--:|--:|--:|---|",
    ]
    for system, how, f1, speed, start, on_record in rows:
        ratios = [f"{speed / speeds[peer]:.2f}" if peer in speeds else "" for peer in (_SPACY, _PIPELINE)]
        cells = [system, how, "" if f1 is None else f"{f1:.1f}", f"{speed:,.0f}", *ratios]
        lines.append(f"| {' | '.join([*cells, f'{start:.1f} s' if start else '', on_record])} |")
    return "\n".join(lines)


def plot(results: dict[str, list[Row]], path: Path) -> None:
    # A GPU node, which uses the timing functions here, may have no matplotlib.
    from matplotlib.figure import Figure

    cores = "one core" if torch.get_num_threads() == 1 else f"{torch.get_num_threads()} threads"
    figure = Figure(figsize=(4.8 * len(results), 3.6), layout="constrained")
    [panels] = figure.subplots(1, len(results), sharex=True, squeeze=False)
    for axes, (corpus, rows) in zip(panels, results.items(), strict=True):
        for system, _, f1, speed, _, on_record in rows:
            if f1 is not None:
                colour = "tab:blue" if system.startswith("sgtgeo") else "dimgrey"
                axes.plot(speed, f1, "o", color=colour, fillstyle="none" if on_record else "full")
                name = system.removeprefix("sgtgeo, ").replace(" ", "\n")
                axes.annotate(name, (speed, f1), (0, 7), textcoords="offset points", ha="center", color=colour, size=9)
        axes.set(title=_TITLES.get(corpus, corpus), xscale="log", xlabel=f"Words a second on {cores}", ylabel="Test F1")
        axes.xaxis.set_major_formatter("{x:,.0f}")
        axes.xaxis.set_minor_formatter("")
        axes.margins(0.15)
        axes.grid(alpha=0.3, which="both")
    figure.supxlabel(
        "Blue: sgtgeo. Hollow: F1 from earlier runs, and so is SpanMarker's speed against the pipeline.", size=8
    )
    figure.savefig(path, dpi=110)


@exit_on_mistake
def main(arguments: list[str] | None = None) -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("models", type=Path)
    parser.add_argument("--data", type=Path, required=True, metavar="CORPORA")
    parser.add_argument("--encoder", default="sentence-transformers/all-MiniLM-L6-v2", help="the pipeline's")
    parser.add_argument("--plot", type=Path, metavar="FILE")
    options = parser.parse_args(arguments)
    quiet_libraries()
    print(machine.describe(_CPU))
    results: dict[str, list[Row]] = {}
    with TemporaryDirectory() as work:
        save_idle_classifier(options.encoder, pipeline := Path(work, "pipeline"))
        (sentence := Path(work, "one.txt")).write_text("Leila Bouzid took aspirin in Marseille.", encoding="utf-8")
        for models in sorted(filter(Path.is_dir, options.models.iterdir())):
            results[models.name] = list(rows_of(models, options.data, pipeline, None if results else sentence))
            print(f"\n{table(models.name, results[models.name])}", flush=True)
    if options.plot:
        plot(results, options.plot)
    return 0


if __name__ == "__main__":
    sys.exit(main())
