"""What the graph, the vote and many types add to the CPU time of tagging, from raw text to entities.

python -m experiments.benchmarks.graph_cost MODEL TEXTS
"""

import argparse
import multiprocessing
import time
from dataclasses import replace
from itertools import islice

import torch

import sgtgeo
from experiments import machine
from sgtgeo import Tagger
from sgtgeo.cli.libraries import quiet_libraries
from sgtgeo.model.build import build_model
from sgtgeo.model.network import SpanModel
from sgtgeo.model.refiners.stacked import StackedRefiner
from sgtgeo.model.storage import loading
from sgtgeo.model.trained import TrainedModel
from sgtgeo.training.fine_tuning import copy_weights

_DOCUMENTS, _AT_ONCE, _ROUNDS = 80, 20, 3
_MANY_TYPES = 287
# As low as a trained model scores a type that the text lacks.
_ABSENT_LOGIT = -20.0


def with_many_types(model: TrainedModel) -> TrainedModel:
    """It finds the same entities, and has to score many more types for that. All types share the graph's weights."""
    own = model.label_space.labels
    added = (f"type {number}" for number in range(len(own), _MANY_TYPES))
    label_space = replace(model.label_space, labels=(*own, *added))
    network = build_model(model.network.encoder, model.settings, label_space)
    network.state_dict()["scorer.classifier.weight"].zero_()
    network.state_dict()["scorer.classifier.bias"].fill_(_ABSENT_LOGIT)
    copy_weights(model.network, own, network, label_space.labels)
    refiner = StackedRefiner(model.settings, _MANY_TYPES)
    refiner.members.load_state_dict(model.network.refiner.get_submodule("members").state_dict())
    return replace(model, network=SpanModel(network.scorer, refiner).eval(), label_space=label_space)


def _load(folder: str) -> TrainedModel:
    quiet_libraries()
    torch.set_num_threads(1)
    return loading.load(folder)


def _tagger(model: TrainedModel, refine: str = "graph") -> Tagger:
    return Tagger.on_device(model.with_settings({"refine": refine}), torch.device("cpu"), ())


def _peaks(folder: str, texts: list[str]) -> list[float]:
    model, peaks = _load(folder), []
    for each in (model, with_many_types(model)):
        _tagger(each).predict(texts)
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

    # All share one encoder, since where its weights lie in memory changes its speed by more than the graph costs.
    model = _load(options.model)
    taggers = {refine: _tagger(model, refine) for refine in ("none", "vote", "graph")}
    taggers[f"graph, {_MANY_TYPES} types"] = _tagger(with_many_types(model))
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
