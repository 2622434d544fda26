"""The encoder in 8-bit integers, on ONNX Runtime. For tagging on a CPU.

All the layers of BERT and its kin run as one graph. Of any other architecture, only the linear layers do.
"""

import os
from typing import Any

import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from sgtgeo.errors import SgtgeoError
from sgtgeo.model.encoder.packing import positions
from sgtgeo.model.encoder.passes import Pass

_LIKE_BERT = ("bert", "camembert", "roberta", "xlm-roberta")

_VERSIONS = '<ir_version: 9, opset_import: ["": 17, "com.microsoft": 1]>'
# ONNX Runtime's own operator. It scales the input to its range at each call.
_PRODUCT = "com.microsoft.DynamicQuantizeMatMul({0}, {1}_weight, {1}_scale, , {1}_bias)"
_LINEAR = f"""
linear (float[rows, inner] x, int8[inner, outer] only_weight, float[outer] only_scale, float[outer] only_bias)
    => (float[rows, outer] y)
{{ y = {_PRODUCT.format("x", "only")} }}
"""
# The tokens lie end to end, and are laid out in a grid only for attention. Each name gets the layer's number for #.
_LAYER = f"""
    qkv# = {_PRODUCT.format("x#", "project#")}
    q_rows#, k_rows#, v_rows# = Split<axis = 2>(qkv#)
    q# = Gather<axis = 1>(q_rows#, row_of_cell)
    k# = Gather<axis = 1>(k_rows#, row_of_cell)
    v# = Gather<axis = 1>(v_rows#, row_of_cell)
    q_grid# = Reshape(q#, grid)
    k_grid# = Reshape(k#, grid)
    v_grid# = Reshape(v#, grid)
    attended# = com.microsoft.MultiHeadAttention<num_heads = HEADS>(q_grid#, k_grid#, v_grid#, , is_token)
    cells# = Reshape(attended#, line)
    rows# = Gather<axis = 1>(cells#, cell_of_row)
    mixed# = {_PRODUCT.format("rows#", "mix#")}
    sum# = Add(mixed#, x#)
    h# = LayerNormalization<epsilon = EPSILON>(sum#, first#_weight, first#_bias)
    wide# = {_PRODUCT.format("h#", "widen#")}
    active# = com.microsoft.Gelu(wide#)
    narrow# = {_PRODUCT.format("active#", "narrow#")}
    total# = Add(narrow#, h#)
    NEXT = LayerNormalization<epsilon = EPSILON>(total#, second#_weight, second#_bias)
"""
_LAYERS = """
layers (float[1, rows, channels] x0, int64[cells] row_of_cell, int64[rows] cell_of_row, int32[windows, length] is_token,
        int64[3] grid, int64[3] line) => (float[1, rows, channels] xDEPTH)
"""


class Int8Layers:
    """The layers of a transformer like BERT. Its embeddings stay in PyTorch."""

    def __init__(self, transformer: Any) -> None:
        config, constants, nodes = transformer.config, dict[str, NDArray[Any]](), ""
        for number, layer in enumerate(transformer.encoder.layer):
            attention = layer.attention
            linears = {
                "project": (attention.self.query, attention.self.key, attention.self.value),
                "mix": (attention.output.dense,),
                "widen": (layer.intermediate.dense,),
                "narrow": (layer.output.dense,),
            }
            for name, parts in linears.items():
                constants |= _quantized(f"{name}{number}", *parts)
            for name, norm in (("first", attention.output.LayerNorm), ("second", layer.output.LayerNorm)):
                constants |= {f"{name}{number}_{kind}": w.detach().numpy() for kind, w in norm.named_parameters()}
            nodes += _LAYER.replace("#", str(number)).replace("NEXT", f"x{number + 1}")
        nodes = nodes.replace("HEADS", str(config.num_attention_heads))
        nodes = nodes.replace("EPSILON", f"{config.layer_norm_eps:.6e}")
        self._session = _session(_LAYERS.replace("DEPTH", str(config.num_hidden_layers)) + f"{{{nodes}}}", constants)

    def __call__(self, transformer: Any, embeddings: Tensor, call: Pass) -> Tensor:
        """As ``encode_packed``."""
        x = transformer.embeddings(inputs_embeds=embeddings, position_ids=positions(transformer, call))
        inputs: dict[str, Any] = {
            "x0": x,
            "row_of_cell": call.row_of_cell,
            "cell_of_row": call.cell_of_row,
            "is_token": call.is_token.int(),
            "grid": torch.tensor([*call.is_token.shape, x.size(2)]),
            "line": torch.tensor([1, -1, x.size(2)]),
        }
        [y] = self._session.run(None, {name: value.detach().numpy() for name, value in inputs.items()})
        return torch.from_numpy(y)


def quantize(transformer: Any) -> Int8Layers | None:
    """What to run in place of it; or ``None``, if it is changed in place. Its float weights stay, to be saved."""
    if not next(transformer.parameters()).is_cpu:
        raise SgtgeoError("precision=int8 runs only on a CPU. Give device='cpu', or another precision.")
    config = transformer.config
    if config.model_type in _LIKE_BERT and config.hidden_act == "gelu" and not getattr(config, "is_decoder", False):
        return Int8Layers(transformer)
    # One for all layers, since each has a pool of threads.
    session = _session(_LINEAR, {})
    for name, module in list(transformer.named_modules()):
        if type(module) is nn.Linear:
            transformer.set_submodule(name, _Int8Linear(module, session))
    return None


class _Int8Linear(nn.Module):
    def __init__(self, linear: nn.Linear, session: Any) -> None:
        super().__init__()
        self.weight, self.bias = linear.weight, linear.bias
        self._session, self._constants = session, _quantized("only", linear)

    def forward(self, x: Tensor) -> Tensor:
        [y] = self._session.run(None, {"x": x.reshape(-1, x.size(-1)).numpy(), **self._constants})
        return torch.from_numpy(y).view(*x.shape[:-1], -1)


@torch.no_grad()
def _quantized(name: str, *linears: nn.Linear) -> dict[str, NDArray[Any]]:
    """The constants of one ``_PRODUCT``, whose output is theirs side by side."""
    weight = torch.cat([linear.weight for linear in linears])
    scale = weight.abs().amax(dim=1).clamp(min=torch.finfo().tiny) / _largest_weight()
    bias = torch.cat([torch.zeros(part.out_features) if part.bias is None else part.bias for part in linears])
    rounded = (weight / scale[:, None]).round_().to(torch.int8).T.contiguous()
    return {f"{name}_weight": rounded.numpy(), f"{name}_scale": scale.numpy(), f"{name}_bias": bias.numpy()}


def _largest_weight() -> int:
    """Without VNNI, an x86 processor adds pairs of products in 16 bits, which weights of 8 bits would overflow."""
    features = torch.cpu.get_capabilities()
    return 63 if features.get("sse2") and not (features.get("avx512_vnni") or features.get("avx_vnni")) else 127


def _session(graph: str, constants: dict[str, NDArray[Any]]) -> Any:
    # ONNX Runtime reads this as it is imported. Without it, it reports to Microsoft.
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    try:
        import onnx.numpy_helper
        import onnx.parser
        import onnxruntime
    except ImportError as error:
        raise SgtgeoError(f"precision=int8 needs {error.name}. Install sgtgeo with its extra int8.") from None
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = torch.get_num_threads()
    # PyTorch's threads need the cores between two calls.
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    model = onnx.parser.parse_model(_VERSIONS + graph)
    model.graph.initializer.extend(onnx.numpy_helper.from_array(value, name) for name, value in constants.items())
    return onnxruntime.InferenceSession(model.SerializeToString(), options, providers=["CPUExecutionProvider"])
