"""Tagging speed on a CPU, from raw text to entities, beside the peers'.

python -m experiments.benchmarks.tagging TEXTS MODEL --token-classifier DIR [--spanmarker DIR] [--int8]
"""

import argparse
import sys
import time
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from statistics import median

import torch
from torch.nn.modules.module import register_module_forward_hook, register_module_forward_pre_hook
from transformers import PreTrainedModel

import sgtgeo
from experiments import machine
from experiments.benchmarks.peers import spanmarker
from experiments.benchmarks.peers.token_classifier import Pipeline
from experiments.options import exit_on_mistake
from sgtgeo import Document
from sgtgeo.cli.libraries import quiet_libraries
from sgtgeo.model.encoder.precision import has_bfloat16
from sgtgeo.text import segment

_CPU = torch.device("cpu")
_DTYPES = {"fp32": torch.float32, "bf16": torch.bfloat16}
_BATCH_SIZES = (1, 4, 8, 16, 32, 64)
# The share of the documents on which a batch size is chosen, and SpanMarker is timed.
_SAMPLE_STEP = 10

Tag = Callable[[Sequence[Document]], list[Document]]


class EncoderClock:
    """Tags as ``tag`` does, and adds up the seconds spent inside Hugging Face models."""

    def __init__(self, tag: Tag) -> None:
        self._tag, self.seconds = tag, 0.0

    def __call__(self, documents: Sequence[Document]) -> list[Document]:
        with (
            register_module_forward_pre_hook(lambda module, *_: self._add(module, -time.perf_counter())),
            register_module_forward_hook(lambda module, *_: self._add(module, time.perf_counter())),
        ):
            return self._tag(documents)

    def _add(self, module: torch.nn.Module, seconds: float) -> None:
        if isinstance(module, PreTrainedModel):
            self.seconds += seconds


def timed(tag: Tag, documents: Sequence[Document]) -> float:
    started = time.perf_counter()
    tag(documents)
    return time.perf_counter() - started


def fastest_pipeline(
    pipeline: Pipeline, sample: Sequence[Document], by_length: bool, sizes: Sequence[int] = _BATCH_SIZES
) -> tuple[int, Tag]:
    pipeline(sample)
    calls = {size: partial(pipeline, batch_size=size, by_length=by_length) for size in sizes}
    best = min(calls, key=lambda size: timed(calls[size], sample))
    return best, calls[best]


def count_words(documents: Sequence[Document]) -> int:
    return sum(segment(document).num_words for document in documents)


@exit_on_mistake
def main(arguments: list[str] | None = None) -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("texts", type=Path)
    parser.add_argument("model", type=Path)
    parser.add_argument("--token-classifier", type=Path, required=True, metavar="DIR")
    parser.add_argument("--spanmarker", type=Path, metavar="DIR")
    parser.add_argument("--int8", action="store_true", help="also time precision=int8")
    parser.add_argument("--rounds", type=int, default=3, help="each system runs once a round; the median counts")
    options = parser.parse_args(arguments)
    quiet_libraries()

    documents = [Document(document.text) for document in sgtgeo.read(options.texts)]
    sample = documents[::_SAMPLE_STEP]
    systems: dict[str, Tag] = {}
    clocks = {}
    for precision in ("bf16", "fp32") if has_bfloat16(_CPU) else ("fp32",):
        tagger = sgtgeo.Tagger.from_pretrained(options.model, device=_CPU, settings={"precision": precision})
        tagger.predict(sample)
        systems[f"sgtgeo, {precision}"] = clocks[f"sgtgeo, {precision}"] = EncoderClock(tagger.predict)
        pipeline = Pipeline.load(options.token_classifier, _DTYPES[precision], "cpu")
        for by_length, order in ((False, ""), (True, ", inputs sorted by length")):
            size, tag = fastest_pipeline(pipeline, sample, by_length)
            systems[f"pipeline, {precision}, batches of {size}{order}"] = tag
    if options.int8:
        tagger = sgtgeo.Tagger.from_pretrained(options.model, device=_CPU, settings={"precision": "int8"})
        tagger.predict(sample)
        systems["sgtgeo, int8"] = tagger.predict

    rounds = [{name: timed(tag, documents) for name, tag in systems.items()} for _ in range(options.rounds)]
    words = count_words(documents)
    speeds = {name: words / median(times[name] for times in rounds) for name in systems}
    if options.spanmarker:
        seconds, size = min((spanmarker.timed_tag(options.spanmarker, sample, n, "cpu")[1], n) for n in (1, 4, 16))
        speeds[f"SpanMarker, fp32, batches of {size}"] = count_words(sample) / seconds

    print(f"{words:,} words; {machine.describe(_CPU)}\n")
    print("| System | Words a second | The first row is faster by | Outside the encoder |\n|---|--:|--:|--:|")
    for name, speed in speeds.items():
        outside = f"{1 - clocks[name].seconds / sum(times[name] for times in rounds):.0%}" if name in clocks else ""
        print(f"| {name} | {speed:,.0f} | {next(iter(speeds.values())) / speed:.2f}× | {outside} |")
    return 0


if __name__ == "__main__":
    sys.exit(main())
