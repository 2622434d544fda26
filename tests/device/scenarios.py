"""Training and tagging on the stand-in device and on the CPU. As a script, it prints what happened as JSON."""

import json
import sys
import tempfile
from pathlib import Path

import torch
import transformers

from sgtgeo.graph import ToSpanGraph
from sgtgeo.model.build import build_model
from sgtgeo.model.calibration import Calibration
from sgtgeo.model.decoding import Decoder
from sgtgeo.model.encoder import WordEncoder
from sgtgeo.model.inference import Finder, prepare_batches
from sgtgeo.model.label_space import LabelSpace
from sgtgeo.model.refiners.stacked import StackedRefiner
from sgtgeo.training.engine.batches import PackedGraph
from sgtgeo.training.engine.learner import Learner
from sgtgeo.training.engine.processes import Process
from tests.device import stand_in
from tests.device.test_stand_in import SCENARIOS
from tests.tiny import SMALL, corpus, save_encoder

LABEL_SPACE = LabelSpace(("ORG", "PERSON", "PLACE"), 8, nested=True, multi_label=False)
RATES = {"learning_rate": 1e-3, "encoder_learning_rate": 1e-4}


def waits_of(work):
    stand_in.waits.clear()
    result = work()
    return result, dict(stand_in.waits)


def play(encoder_folder, values, device):
    builder = ToSpanGraph(
        encoder_folder, settings=SMALL | {"dropout": 0, "warmup": 0} | values | RATES, labels=LABEL_SPACE.labels
    )
    torch.manual_seed(0)
    encoder = WordEncoder.pretrained(str(encoder_folder), builder.subwords, word_shapes=True, attention_dropout=False)
    model = build_model(encoder, builder.settings, LABEL_SPACE).to(device).train()
    learner = Learner(model, builder.settings, Process(device), steps=3, mask_id=None)
    graphs = [
        PackedGraph(g, [share] * 3)
        for d, share in zip(corpus(5), [1, 1, 1, 1, 0.3], strict=True)
        for g in builder.sections(d, None)
    ]
    steps = [waits_of(lambda n=n: learner.step(n, learner.prepare(n, [graphs[n:]]))) for n in range(3)]
    if builder.settings.node_features == "scores" and builder.settings.graph != "none":
        torch.manual_seed(0)
        model.refiner = StackedRefiner(builder.settings, 3).to(device)
    find = Finder(
        model.eval(), Decoder(LABEL_SPACE, Calibration(), dict.fromkeys(LABEL_SPACE.labels, 1e-3)), attention=True
    )
    found, tagging = waits_of(
        lambda: list(find(prepare_batches(model, corpus(6, seed=1), lambda d: builder.sections(d, None), len)))
    )
    return {
        "losses": [loss.item() for loss, _ in steps],
        "scores": [sorted(entity.score for entity in entities)[-3:] for entities, _ in found],
        "attended": sum(len(entity.attention) for entities, _ in found for entity in entities),
        "step": steps[-1][1],
        "tagging": tagging,
    }


def known_waits():
    x = torch.ones(3).to(stand_in.DEVICE, non_blocking=True)
    calls = [
        lambda: (x + 1).cumsum(0)[x.long()],
        lambda: bool(x.sum() > 0),
        lambda: x.tolist(),
        lambda: x[x > 0],
        lambda: x[torch.tensor([0, 1])],
        lambda: x.nonzero(),
        lambda: torch.bincount(x.long()),
        lambda: torch.ones(3).to(x.device),
    ]
    return [sum(waits_of(call)[1].values()) for call in calls]


def main():
    results = {}
    with tempfile.TemporaryDirectory() as folder:
        for name, (family, values) in SCENARIOS.items():
            encoder = save_encoder(Path(folder, family), family, layers=values.get("encoder_layers", 2))
            config = transformers.AutoConfig.from_pretrained(encoder)
            config.update({name: 0.0 for name, value in config.to_dict().items() if "dropout" in name and value})
            config.save_pretrained(encoder)
            results[name] = {"cpu": play(encoder, values, torch.device("cpu"))}
            with stand_in.Running():
                results[name]["device"] = play(encoder, values, stand_in.DEVICE)
                results["known"] = known_waits()
    json.dump(results, sys.stdout)


if __name__ == "__main__":
    main()
