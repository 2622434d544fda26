"""The encoder in 8-bit integers, on ONNX Runtime. For tagging on a CPU.

All the layers of BERT and its kin run as one graph. Of any other architecture, only the linear layers do.
"""

import os
from contextlib import ExitStack
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from sgtgeo.errors import SgtgeoError, first_line
from sgtgeo.model.encoder.onnx_graph import OnnxGraph
from sgtgeo.model.encoder.packing import encode_packed, positions
from sgtgeo.model.encoder.passes import Pass

_OLDEST_RUNTIME = [1, 30]
_LIKE_BERT = ("bert", "camembert", "roberta", "xlm-roberta")
# Without VNNI, an x86 processor adds pairs of products in 16 bits, which weights of 8 bits would overflow.
# Every processor gets these 7 bits, so that what training has checked on one holds on another.
_LARGEST_WEIGHT = 63
# It scales the whole input to its range at each call.
_PRODUCT = "com.microsoft.DynamicQuantizeMatMul"

Peaks = dict[nn.Module, Tensor]


class Int8Layers:
    """The layers of a transformer like BERT. Its embeddings stay in PyTorch.

    Args:
        probe: The ids of any short text, with its markers.
    """

    def __init__(self, transformer: Any, probe: list[int]) -> None:
        graph = OnnxGraph(
            x="float32", row_of_cell="int64", cell_of_row="int64", is_token="int32", grid="int64", line="int64"
        )
        x, peaks = "x", _input_peaks(transformer, torch.tensor([probe]))
        for layer in transformer.encoder.layer:
            x = _feed_forward(graph, _attention(graph, x, layer.attention, peaks), layer, peaks)
        self._arguments, self._session = (transformer, probe), _session(graph.model(x))

    def __reduce__(self) -> tuple[type, tuple[Any, list[int]]]:
        # A session can't be pickled.
        return type(self), self._arguments

    def __call__(self, transformer: Any, embeddings: Tensor, call: Pass) -> Tensor:
        """As ``encode_packed``."""
        x = transformer.embeddings(inputs_embeds=embeddings, position_ids=positions(transformer, call))
        inputs: dict[str, Any] = {
            "x": x,
            "row_of_cell": call.row_of_cell,
            "cell_of_row": call.cell_of_row,
            "is_token": call.is_token.int(),
            "grid": torch.tensor([*call.is_token.shape, x.size(2)]),
            "line": torch.tensor([1, -1, x.size(2)]),
        }
        [y] = self._session.run(None, {name: value.detach().numpy() for name, value in inputs.items()})
        return torch.from_numpy(y)


@torch.no_grad()
def _input_peaks(transformer: Any, ids: Tensor) -> Peaks:
    """For each linear layer, the largest value of each channel of its input, on ``[1, length]`` ids."""
    peaks: Peaks = {}
    rows = torch.arange(ids.size(1))
    with ExitStack() as hooks:
        for linear in (module for module in transformer.modules() if isinstance(module, nn.Linear)):
            hooks.enter_context(
                linear.register_forward_pre_hook(lambda own, x: peaks.update({own: x[0][0].abs().amax(0)}))
            )
        call = Pass(ids, ids, torch.ones_like(ids, dtype=torch.bool), rows, rows, rows, rows, recompute=False)
        encode_packed(transformer, transformer.get_input_embeddings()(ids), call)
    return peaks


def _smoothed(graph: OnnxGraph, x: str, peaks: Peaks, *linears: nn.Linear) -> str:
    """Their outputs, side by side.

    A few channels of a layer norm's result are large in every text. As in SmoothQuant, the weights take a part.
    """
    factors = (peaks[linears[0]] / peaks[linears[0]].median()).clamp(min=1).sqrt()
    return graph(_PRODUCT, graph("Mul", x, factors.reciprocal().numpy()), *_quantized(*linears, factors=factors))


def _attention(graph: OnnxGraph, x: str, part: Any, peaks: Peaks) -> str:
    """The tokens lie end to end, ``[1, rows, channels]``, and are laid out in a grid only here."""
    projected = _smoothed(graph, x, peaks, part.self.query, part.self.key, part.self.value)
    grids = [
        graph("Reshape", graph("Gather", rows, "row_of_cell", axis=1), "grid")
        for rows in graph.several(3, "Split", projected, axis=2, num_outputs=3)
    ]
    cells = graph("com.microsoft.MultiHeadAttention", *grids, "", "is_token", num_heads=part.self.num_attention_heads)
    rows = graph("Gather", graph("Reshape", cells, "line"), "cell_of_row", axis=1)
    return _normed(graph, x, graph(_PRODUCT, rows, *_quantized(part.output.dense)), part.output.LayerNorm)


def _feed_forward(graph: OnnxGraph, x: str, layer: Any, peaks: Peaks) -> str:
    wide = graph("com.microsoft.Gelu", _smoothed(graph, x, peaks, layer.intermediate.dense))
    # A few tokens have values so large here that all others' would be rounded away, so each token gets its own scale.
    peak = graph("Max", graph("ReduceMax", wide, np.array([2], np.int64)), np.ones((), np.float32))
    weight, scale, _, bias = _quantized(layer.output.dense)
    narrow = graph(_PRODUCT, graph("Mul", wide, graph("Reciprocal", peak)), weight, scale)
    return _normed(graph, x, graph("Add", graph("Mul", narrow, peak), bias), layer.output.LayerNorm)


def _normed(graph: OnnxGraph, x: str, change: str, norm: nn.LayerNorm) -> str:
    weights = (weight.detach().numpy() for weight in norm.parameters())
    return graph("LayerNormalization", graph("Add", change, x), *weights, epsilon=norm.eps)


def is_available(config: Any) -> bool:
    """Whether the extra is installed and works, and the encoder has layers that run as one graph."""
    try:
        return _is_like_bert(config) and config.num_hidden_layers > 0 and bool(_runtime())
    except SgtgeoError:
        return False


def _is_like_bert(config: Any) -> bool:
    return config.model_type in _LIKE_BERT and config.hidden_act == "gelu" and not getattr(config, "is_decoder", False)


def quantize(transformer: Any, probe: list[int]) -> Int8Layers | None:
    """What to run in place of it; or ``None``, if it is changed in place. Its float weights stay, to be saved."""
    if not next(transformer.parameters()).is_cpu:
        raise SgtgeoError("precision=int8 runs only on a CPU. Give device='cpu', or another precision.")
    if _is_like_bert(transformer.config):
        return Int8Layers(transformer, probe)
    # One for all layers, since each has a pool of threads.
    graph = OnnxGraph(x="float32", weight="int8", scale="float32", bias="float32")
    session = _session(graph.model(graph(_PRODUCT, "x", "weight", "scale", "", "bias")))
    for name, module in list(transformer.named_modules()):
        if type(module) is nn.Linear:
            transformer.set_submodule(name, _Int8Linear(module, session))
    return None


class _Int8Linear(nn.Module):
    def __init__(self, linear: nn.Linear, session: Any) -> None:
        super().__init__()
        self.weight, self.bias = linear.weight, linear.bias
        weight, scale, _, bias = _quantized(linear)
        self._session, self._constants = session, {"weight": weight, "scale": scale, "bias": bias}

    def forward(self, x: Tensor) -> Tensor:
        [y] = self._session.run(None, {"x": x.reshape(-1, x.size(-1)).numpy(), **self._constants})
        return torch.from_numpy(y).view(*x.shape[:-1], -1)


@torch.no_grad()
def _quantized(
    *linears: nn.Linear, factors: Tensor | float = 1.0
) -> tuple[NDArray[Any], NDArray[Any], str, NDArray[Any]]:
    """The weight, scale, zero point and bias of one ``_PRODUCT``, whose input is theirs over ``factors``."""
    weight = torch.cat([linear.weight for linear in linears]).mul_(factors)
    scale = weight.abs().amax(dim=1).clamp(min=torch.finfo().tiny) / _LARGEST_WEIGHT
    bias = torch.cat([torch.zeros(part.out_features) if part.bias is None else part.bias for part in linears])
    return weight.div_(scale[:, None]).round_().to(torch.int8).T.contiguous().numpy(), scale.numpy(), "", bias.numpy()


def _runtime() -> Any:
    # ONNX Runtime reads this as it is imported. Without it, it reports to Microsoft.
    is_silent = os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1") != "0"
    try:
        import onnxruntime

        if [int(part) for part in onnxruntime.__version__.split(".")[:2]] < _OLDEST_RUNTIME:
            raise ImportError(f"version {onnxruntime.__version__} is too old")
    # Another package may have brought one that fails in any way.
    except Exception as error:
        raise SgtgeoError(
            f"precision=int8 needs onnxruntime: {first_line(error)}. Install sgtgeo with its extra int8."
        ) from None
    if is_silent:
        # The user's program may have imported it first.
        onnxruntime.disable_telemetry_events()
    return onnxruntime


def _session(model: bytes) -> Any:
    onnxruntime = _runtime()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = torch.get_num_threads()
    # PyTorch's threads need the cores between two calls.
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    return onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
