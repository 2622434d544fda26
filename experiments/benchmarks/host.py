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
from sgtgeo import Document
from sgtgeo.cli.libraries import quiet_libraries
from sgtgeo.model import inference
from sgtgeo.text import segment


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("model")
    parser.add_argument("texts")
    options = parser.parse_args()
    quiet_libraries()
    torch.set_num_threads(1)
    documents = [Document(document.text) for document in sgtgeo.read(options.texts)]
    tagger = sgtgeo.Tagger.from_pretrained(options.model, device="cpu")
    seconds: dict[str, float] = defaultdict(float)

    def timed(name: str, function: Callable[..., Any]) -> Callable[..., Any]:
        @wraps(function)
        def call(*arguments: Any) -> Any:
            started = time.process_time()
            result = function(*arguments)
            seconds[name] += time.process_time() - started
            return result

        return call

    for owner, name in ((inference, "_prepare"), (inference.Finder, "_entities"), (inference.Finder, "_decode")):
        setattr(owner, name, timed(name, getattr(owner, name)))
    # A tagged document checks its entities and fills in their text, which belongs to decoding.
    Document.__post_init__ = timed("results", Document.__post_init__)  # type: ignore[method-assign]
    timed("all", tagger.predict)(documents)
    parts = {
        "Splitting text and building graphs": seconds["all"]
        - sum(seconds[n] for n in ("_prepare", "_entities", "results")),
        "Batching, with every index": seconds["_prepare"],
        "Decoding, and making documents": seconds["_decode"] + seconds["results"],
    }
    words = sum(segment(document).num_words for document in documents)
    print(f"{words:,} words; {describe(torch.device('cpu'))}\n\n| Part | Words a second |\n|---|--:|")
    for name, spent in parts.items():
        print(f"| {name} | {words / spent:,.0f} |")


if __name__ == "__main__":
    main()
