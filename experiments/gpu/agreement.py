"""Step 1: the device against the CPU, and how often the host waits for it."""

from collections.abc import Iterator, Mapping, Sequence
from copy import deepcopy
from itertools import product

import torch
from torch import Tensor

import sgtgeo
from experiments.benchmarks.layer.graphs import join, span_graphs
from experiments.gpu.inputs import ENCODER
from experiments.gpu.task import Result, Setup
from experiments.gpu.waits import counting_waits
from sgtgeo import Document, SgtgeoError
from sgtgeo.device import choose_device
from sgtgeo.model.encoder.precision import has_bfloat16
from sgtgeo.nn import SpanTransformerConv

_HEADS = 4
# Those of a head under the presets default and paper.
_CHANNELS = (8, 32)
# Of the largest error, as a share of the largest value.
_TOLERANCES = {torch.float32: 1e-4, torch.float16: 1e-2, torch.bfloat16: 5e-2}
# Rounding may move an entity across the threshold.
_LEAST_F1 = {"fp32": 0.99, "bf16": 0.95}


def kernels(setup: Setup, backend: str) -> Iterator[Result]:
    """The layer's values and gradients on real span graphs, against scatter-softmax in float64 on the CPU."""
    graph = join(span_graphs(setup.bc5cdr.splits["dev"], ENCODER, "sparse", 8))
    wrong = []
    for channels, (dtype, tolerance) in product(_CHANNELS, _TOLERANCES.items()):
        torch.manual_seed(0)
        conv = SpanTransformerConv(_HEADS * channels, channels, _HEADS).to(dtype)
        x = torch.randn(len(graph.batch), _HEADS * channels, dtype=dtype)
        inputs = conv, x, graph.edge_index, torch.randn(graph.edge_index.size(1), _HEADS, dtype=dtype)
        expected = _values_and_gradients(*inputs, "scatter", torch.device("cpu"), torch.float64)
        errors = relative_errors(_values_and_gradients(*inputs, backend, choose_device(), dtype), expected)
        agrees = all(error <= tolerance for error in errors.values())
        yield {"channels": channels, "dtype": str(dtype), "agrees": agrees, **errors}
        wrong += [] if agrees else [f"{dtype} with {channels} channels"]
    if wrong:
        raise SgtgeoError(f"{backend} disagrees with the CPU in {', '.join(wrong)}.")


def relative_errors(found: Mapping[str, Tensor], expected: Mapping[str, Tensor]) -> dict[str, float]:
    return {
        name: float(f"{((found[name] - value).abs().max() / value.abs().max()).item():.1e}")
        for name, value in expected.items()
    }


def _values_and_gradients(
    conv: SpanTransformerConv,
    x: Tensor,
    edge_index: Tensor,
    bias: Tensor,
    backend: str,
    device: torch.device,
    dtype: torch.dtype,
) -> dict[str, Tensor]:
    conv = deepcopy(conv).to(device, dtype)
    conv.backend = backend
    x, bias = (tensor.to(device, dtype, copy=True).requires_grad_() for tensor in (x, bias))
    out, (_, weights) = conv(x, edge_index.to(device), bias, return_attention_weights=True)
    generator = torch.Generator().manual_seed(0)
    incoming = [torch.randn(part.shape, generator=generator).to(device, dtype) for part in (out, weights)]
    inputs = {"x": x, "bias": bias} | {name: getattr(conv, f"lin_{name}").weight for name in ("query", "key", "value")}
    gradients = torch.autograd.grad([out, weights], list(inputs.values()), incoming)
    found = {"out": out, "weights": weights} | {f"d_{name}": grad for name, grad in zip(inputs, gradients, strict=True)}
    return {name: tensor.detach().to("cpu", torch.float64) for name, tensor in found.items()}


def model(setup: Setup) -> Iterator[Result]:
    """Trains briefly on the device, counting its waits; then tags there and on the CPU, with each refiner."""
    device, folder, dev = choose_device(), setup.scratch / "agreement", setup.bc5cdr.read("dev")[:100]
    settings = {"encoder": ENCODER, "epochs": 5, "small_data": False, "refine": "graph"}
    settings |= {"epochs": 3, "batch_tokens": 128} if setup.small else {}
    value = torch.ones(1, device=device)
    with counting_waits(device) as waits:
        value.item()
    yield {"waits": "reading one value, which counts 1 if the counting works", **waits.in_all()}
    with counting_waits(device) as waits:
        sgtgeo.train(setup.bc5cdr.read("train"), dev=dev, out=folder, settings=settings, device=device)
    yield {"waits": "training", **waits.in_steps()}

    def load(place: torch.device, **changes: str) -> sgtgeo.Tagger:
        return sgtgeo.Tagger.from_pretrained(folder, device=place, settings=changes)

    wrong = []
    for refine in ("none", "vote", "graph"):
        tagger = load(device, refine=refine)
        tagger.predict(dev)
        for name, documents in {"tagging one batch": dev[:4], f"tagging {len(dev)} documents": dev}.items():
            with counting_waits(device) as waits:
                tagger.predict(documents)
            yield {"waits": name, "refine": refine, **waits.in_all()}
        expected = load(torch.device("cpu"), refine=refine, precision="fp32").predict(dev)
        for precision in ("fp32", "bf16") if has_bfloat16(device) else ("fp32",):
            result = compare_entities(load(device, refine=refine, precision=precision).predict(dev), expected)
            agrees = result["f1_against_cpu"] >= _LEAST_F1[precision]
            yield {"refine": refine, "precision": precision, "agrees": agrees, **result}
            wrong += [] if agrees else [f"{precision} under refine={refine}"]
    if wrong:
        raise SgtgeoError(f"the entities in {' and '.join(wrong)} are not the CPU's, or there are none.")


def compare_entities(found: Sequence[Document], expected: Sequence[Document]) -> Result:
    """The F1 is 0 if there are no entities, since agreeing on nothing shows nothing."""
    ours, theirs = (
        {(index, entity.key): entity.score or 0 for index, document in enumerate(side) for entity in document.entities}
        for side in (found, expected)
    )
    shared = ours.keys() & theirs.keys()
    return {
        "entities_on_cpu": len(theirs),
        "f1_against_cpu": round(2 * len(shared) / max(len(ours) + len(theirs), 1), 4),
        "largest_score_difference": round(max((abs(ours[key] - theirs[key]) for key in shared), default=0), 6),
    }
