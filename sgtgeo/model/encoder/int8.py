"""The encoder's linear layers in 8-bit integers, on ONNX Runtime. For tagging on a CPU."""

from typing import Any

import torch
from torch import Tensor, nn

from sgtgeo.errors import SgtgeoError

# ONNX Runtime's own operator. It scales the input to its range at each call.
_GRAPH = """
<ir_version: 9, opset_import: ["": 17, "com.microsoft": 1]>
linear (float[rows, inner] x, int8[inner, outer] weight, float[outer] scale, float[outer] bias)
    => (float[rows, outer] y)
{ y = com.microsoft.DynamicQuantizeMatMul(x, weight, scale, , bias) }
"""


def quantize(transformer: nn.Module) -> None:
    """In place. The float weights stay, so that the model is saved as it was."""
    if not next(transformer.parameters()).is_cpu:
        raise SgtgeoError("precision=int8 runs only on a CPU. Give device='cpu', or another precision.")
    session = _session()
    for name, module in list(transformer.named_modules()):
        if type(module) is nn.Linear:
            transformer.set_submodule(name, _Int8Linear(module, session))


class _Int8Linear(nn.Module):
    def __init__(self, linear: nn.Linear, session: Any) -> None:
        super().__init__()
        self.weight, self.bias = linear.weight, linear.bias
        weight = linear.weight.detach()
        scale = weight.abs().amax(dim=1).clamp(min=torch.finfo().tiny) / _largest_weight()
        self._session = session
        self._constants = {
            "weight": (weight.T / scale).round().to(torch.int8).contiguous().numpy(),
            "scale": scale.numpy(),
            "bias": (torch.zeros_like(scale) if linear.bias is None else linear.bias.detach()).numpy(),
        }

    def forward(self, x: Tensor) -> Tensor:
        [y] = self._session.run(None, {"x": x.reshape(-1, x.size(-1)).numpy(), **self._constants})
        return torch.from_numpy(y).view(*x.shape[:-1], -1)


def _largest_weight() -> int:
    """Without VNNI, an x86 processor adds pairs of products in 16 bits, which weights of 8 bits would overflow."""
    features = torch.cpu.get_capabilities()
    return 63 if features.get("sse2") and not (features.get("avx512_vnni") or features.get("avx_vnni")) else 127


def _session() -> Any:
    """One for all layers, since each has a pool of threads."""
    try:
        import onnx.parser
        import onnxruntime
    except ImportError as error:
        raise SgtgeoError(f"precision=int8 needs {error.name}. Install sgtgeo with its extra int8.") from None
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = torch.get_num_threads()
    # PyTorch's threads need the cores between two calls.
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    model = onnx.parser.parse_model(_GRAPH).SerializeToString()
    return onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
