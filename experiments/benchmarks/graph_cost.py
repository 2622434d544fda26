"""What the graph and the vote add to the CPU time of tagging, from raw text to entities.

python -m experiments.benchmarks.graph_cost MODEL TEXTS
"""

import argparse
import time
from itertools import islice

import torch

import sgtgeo
from sgtgeo.cli.libraries import quiet_libraries

_WAYS = ("none", "vote", "graph")
_DOCUMENTS, _ROUNDS = 50, 5


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("model")
    parser.add_argument("texts")
    options = parser.parse_args()
    quiet_libraries()
    torch.set_num_threads(1)
    texts = [document.text for document in islice(sgtgeo.read(options.texts), _DOCUMENTS)]
    taggers = {
        way: sgtgeo.Tagger.from_pretrained(options.model, device="cpu", settings={"refine": way}) for way in _WAYS
    }
    quickest = dict.fromkeys(_WAYS, float("inf"))
    for _ in range(_ROUNDS):
        for way, tagger in taggers.items():
            started = time.process_time()
            tagger.predict(texts)
            quickest[way] = min(quickest[way], time.process_time() - started)
    for way, seconds in quickest.items():
        print(f"{way:6}{seconds:6.2f} s  {seconds / quickest['none'] - 1:+.0%}")


if __name__ == "__main__":
    main()
