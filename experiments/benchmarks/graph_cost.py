"""What the graph, the vote and many types add to the CPU time of tagging, from raw text to entities.

python -m experiments.benchmarks.graph_cost MODEL TEXTS
"""

import argparse
import multiprocessing
import time
from dataclasses import replace
from itertools import islice

import torch
from sgtgeo.training.initial import take_weights

import sgtgeo
from experiments import machine
from sgtgeo import Tagger
from sgtgeo.cli.libraries import quiet_libraries
from sgtgeo.model.build import build_model

_DOCUMENTS, _AT_ONCE, _ROUNDS = 80, 20, 3
_MANY_TYPES = 287
# As low as a trained model scores a type that the text lacks.
_ABSENT_LOGIT = -20.0


def with_many_types(tagger: Tagger) -> Tagger:
    """It finds the same entities, and has to score many more types for that."""
    model = tagger._model
    own = model.label_space.labels
    label_space = replace(
        model.label_space, labels=(*own, *(f"type {number}" for number in range(len(own), _MANY_TYPES)))
    )
    network = build_model(model.network.encoder, model.settings, label_space)
    weights = network.state_dict()
    weights["scorer.classifier.bias"].fill_(_ABSENT_LOGIT)
    weights["refiner.scores.weight"].zero_()
    take_weights(network, label_space.labels, model)
    return Tagger(replace(model, network=network, label_space=label_space), tagger._builder)


def _load(model: str, way: str = "graph") -> Tagger:
    quiet_libraries()
    torch.set_num_threads(1)
    return Tagger.from_pretrained(model, device="cpu", settings={"refine": way})


def _peaks(model: str, texts: list[str]) -> list[float]:
    tagger, peaks = _load(model), []
    for each in (tagger, with_many_types(tagger)):
        each.predict(texts)
        peaks.append(machine.peak_gib())
    return peaks


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("model")
    parser.add_argument("texts")
    options = parser.parse_args()
    texts = [document.text for document in islice(sgtgeo.read(options.texts, text_only=True), _DOCUMENTS)]
    for name, given in (("these documents", texts), ("all of them as one", ["\n\n".join(texts)])):
        with multiprocessing.get_context("spawn").Pool(1) as pool:
            few, many = pool.apply(_peaks, (options.model, given))
        print(f"peak memory for {name}: {few:.2f} GiB, and {many:.2f} GiB with {_MANY_TYPES} types")

    taggers = {way: _load(options.model, way) for way in ("none", "vote", "graph")}
    # Where its weights lie in memory changes an encoder's speed by more than the graph costs.
    for tagger in taggers.values():
        tagger._model.network.scorer = taggers["graph"]._model.network.scorer
    taggers[f"graph, {_MANY_TYPES} types"] = with_many_types(taggers["graph"])
    totals = dict.fromkeys(taggers, 0.0)
    for first in range(0, len(texts), _AT_ONCE):
        quickest = dict.fromkeys(taggers, float("inf"))
        for _ in range(_ROUNDS):
            for name, tagger in taggers.items():
                started = time.process_time()
                tagger.predict(texts[first : first + _AT_ONCE])
                quickest[name] = min(quickest[name], time.process_time() - started)
        totals = {name: totals[name] + quickest[name] for name in taggers}
    for name, seconds in totals.items():
        print(f"{name:18}{seconds:6.2f} s  {seconds / totals['none'] - 1:+.0%}")


if __name__ == "__main__":
    main()
