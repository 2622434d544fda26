"""A device that is not the CPU, for machines that have none.

Its tensors compute on the CPU, but torch and sgtgeo take them for a device's. As on CUDA, they can't be mixed with
the host's. Each call after which a host would have to wait for CUDA is counted, but for making a tensor there from
Python's numbers, which fails.

Importing this registers the device for the whole process, so tests do it in a process of their own.
"""

from collections import Counter

import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map_only
from torch.utils.backend_registration import _DummyBackendModule, _setup_privateuseone_for_python_backend

aten = torch.ops.aten


class Backend(_DummyBackendModule):
    def get_amp_supported_dtype(self):
        return [torch.bfloat16]


_setup_privateuseone_for_python_backend("standin", Backend())
DEVICE = torch.device("standin", 0)
waits = Counter()

# They read a value, or need one for the size of their result.
READING = {aten._local_scalar_dense, aten.item, aten.is_nonzero, aten.equal, aten.allclose}
READING |= {aten.nonzero, aten.masked_select, aten.bincount, aten.isin, aten.repeat_interleave, aten.masked_scatter_}
READING |= {aten._unique, aten._unique2, aten.unique_dim, aten.unique_consecutive, aten.one_hot}
COMPOSITE = torch._C.DispatchKey.CompositeImplicitAutograd
INDEXING = {aten.index, aten.index_put, aten.index_put_, aten._index_put_impl_}


class OnDevice(torch.Tensor):
    __torch_function__ = torch._C._disabled_torch_function_impl

    def __new__(cls, values):
        # A view of an ordinary tensor is an ordinary tensor, even in inference mode.
        with torch.inference_mode(values.is_inference()):
            tensor = cls._make_wrapper_subclass(
                cls, values.shape, values.stride(), values.storage_offset(), dtype=values.dtype, device=DEVICE
            )
        tensor.on_host = values
        return tensor

    def __repr__(self):
        return f"OnDevice({self.on_host})"

    def tolist(self):
        return self.cpu().tolist()

    @classmethod
    def __torch_dispatch__(cls, function, types, args=(), kwargs=None):
        return run(function, args, kwargs or {})


def run(function, args, kwargs):
    tensors = [leaf for leaf in tree_leaves((args, kwargs)) if isinstance(leaf, torch.Tensor)]
    of_device = [tensor for tensor in tensors if isinstance(tensor, OnDevice)]
    goal = kwargs.get("device")
    ends_on_device = goal.type == DEVICE.type if goal is not None else bool(of_device)
    if not (of_device or ends_on_device):
        return function(*args, **kwargs)
    kind = function.overloadpacket
    # Inference mode hands over calls that torch would otherwise have broken into simpler ones.
    if kind not in READING and function.has_kernel_for_dispatch_key(COMPOSITE):
        with Running():
            return function._op_dk(COMPOSITE, *args, **kwargs)
    from_host = [tensor for tensor in tensors if not isinstance(tensor, OnDevice) and tensor.dim()]
    if kind in (aten._to_copy, aten.copy_):
        source = args[kind is aten.copy_]
        ends_on_device = isinstance(args[0], OnDevice) if kind is aten.copy_ else ends_on_device
        is_queued = ends_on_device and (kwargs.get("non_blocking") or args[2:] == (True,))
        count(kind, isinstance(source, OnDevice) != ends_on_device and not is_queued)
    elif kind in INDEXING and isinstance(args[0], OnDevice):
        count(kind, bool(from_host) or any(index is not None and index.dtype == torch.bool for index in args[1]))
    elif from_host:
        raise RuntimeError(f"{function} got tensors of the host and of the device")
    else:
        count(kind, kind in READING)
    plain_args, plain_kwargs = tree_map_only(OnDevice, lambda tensor: tensor.on_host, (args, kwargs))
    result = function(*plain_args, **plain_kwargs | ({} if goal is None else {"device": torch.device("cpu")}))
    if not ends_on_device:
        return result
    given = {id(tensor.on_host): tensor for tensor in of_device}
    is_in_place = function._schema.is_mutable
    return tree_map_only(
        torch.Tensor, lambda r: given[id(r)] if is_in_place and id(r) in given else OnDevice(r), result
    )


def count(kind, has_to_wait):
    if has_to_wait:
        waits[str(kind)] += 1


class Running(TorchDispatchMode):
    """Inside it, tensors can be made on the device and moved there."""

    def __torch_dispatch__(self, function, types, args=(), kwargs=None):
        return run(function, args, kwargs or {})
