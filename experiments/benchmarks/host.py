"""Words a second of one core, for each part of tagging that stays on the host while a GPU runs the model.

python -m experiments.benchmarks.host MODEL TEXTS
"""

import argparse
import time
from collections import defaultdict
from collections.abc import Callable
from functools import wraps
from typing import Any

import torch

import sgtgeo
from experiments.machine import describe
from sgtgeo import Document, Tagger
from sgtgeo.cli.libraries import quiet_libraries
from sgtgeo.model import inference
from sgtgeo.model.decoding import Decoder
from sgtgeo.model.refiners.corrector import Corrector
from sgtgeo.model.refiners.stacked import StackedRefiner
from sgtgeo.text import segment

_TIMED = {
    "batching": (inference, "_prepare"),
    "model and decoding": (inference.Finder, "_entities"),
    "refiner": (StackedRefiner, "forward"),
    "layers": (Corrector, "forward"),
    "decoding": (Decoder, "__call__"),
    "documents": (Tagger, "_tagged"),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("model", help="one with the default graph")
    parser.add_argument("texts")
    options = parser.parse_args()
    quiet_libraries()
    torch.set_num_threads(1)
    documents = [Document(document.text) for document in sgtgeo.read(options.texts, text_only=True)]
    tagger = Tagger.from_pretrained(options.model, device="cpu", settings={"refine": "graph"})
    # The first call loads the kernels and the word lists.
    tagger.predict(documents[:1])
    seconds: dict[str, float] = defaultdict(float)

    def timed(part: str, function: Callable[..., Any]) -> Callable[..., Any]:
        @wraps(function)
        def call(*arguments: Any) -> Any:
            started = time.process_time()
            result = function(*arguments)
            seconds[part] += time.process_time() - started
            return result

        return call

    for part, (owner, name) in _TIMED.items():
        setattr(owner, name, timed(part, getattr(owner, name)))
    timed("all", tagger.predict)(documents)
    others = seconds["batching"] + seconds["model and decoding"] + seconds["documents"]
    rows = [
        ("Splitting text", "Workers", seconds["all"] - others),
        ("Building graphs, with every index", "Workers", seconds["batching"]),
        ("Building the graph of proposals", "Main process", seconds["refiner"] - seconds["layers"]),
        ("Decoding, and making documents", "Main process", seconds["decoding"] + seconds["documents"]),
    ]
    words = sum(segment(document).num_words for document in documents)
    print(f"{words:,} words; {describe(torch.device('cpu'))}\n")
    print("| Part | Where it runs | Words a second |\n|---|---|--:|")
    for name, place, spent in rows:
        print(f"| {name} | {place} | {words / spent:,.0f} |")


if __name__ == "__main__":
    main()
