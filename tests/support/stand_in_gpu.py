"""Provide a stand-in for a GPU, so that the code paths of one run on any machine.

Its tensors report the `meta` device and hold real CPU values. As on a GPU, mixing them with CPU
tensors is an error, and whatever would make the host wait is counted. It cannot see CUDA's
autocast, its choice of kernels, pinned memory or NCCL.
"""

from unittest.mock import patch

import torch
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode, return_and_correct_aliasing
from torch.utils._pytree import tree_leaves, tree_map_only

DEVICE, CPU, aten = torch.device("meta"), torch.device("cpu"), torch.ops.aten
COPIES = {aten._to_copy, aten.copy_}
INDEXING = {aten.index, aten.index_put, aten.index_put_, aten._index_put_impl_}
# The host needs their values, or their outputs' shapes depend on values.
SYNCHRONIZING = {aten._local_scalar_dense, aten.nonzero, aten.masked_select, aten.equal}


class DeviceTensor(torch.Tensor):
    @staticmethod
    def __new__(cls, values):
        layout = {"strides": values.stride(), "storage_offset": values.storage_offset()}
        tensor = cls._make_wrapper_subclass(
            cls, values.shape, **layout, dtype=values.dtype, device=DEVICE
        )
        tensor.host = values
        return tensor

    @classmethod
    def __torch_dispatch__(cls, func, types, args=(), kwargs=None):
        raise RuntimeError(f"{func} ran outside `StandInGpu`")

    def tolist(self):
        return self.cpu().tolist()

    def __repr__(self):
        return f"DeviceTensor({self.shape})"


class _Constructors(TorchFunctionMode):
    """PyTorch would make these tensors on `meta` with no values, and before dispatching."""

    def __torch_function__(self, func, types, args=(), kwargs=None):
        kwargs = kwargs or {}
        if func in (torch.tensor, torch.as_tensor) and kwargs.get("device") == DEVICE:
            return func(*args, **kwargs | {"device": CPU}).to(DEVICE)
        return func(*args, **kwargs)


_move_module = torch.nn.Module.to


def _move_with_ties(module, *args, **kwargs):
    """Keep tied parameters tied, as a move to a real GPU does. One to `meta` would copy them."""
    first_names = {parameter: name for name, parameter in module.named_parameters()}
    ties = [(name, first_names[p]) for name, p in module.named_parameters(remove_duplicate=False)]
    _move_module(module, *args, **kwargs)
    for name, first_name in ties:
        owner, _, attribute = name.rpartition(".")
        setattr(module.get_submodule(owner), attribute, module.get_parameter(first_name))
    return module


class StandInGpu(TorchDispatchMode):
    """Inside this context, `DEVICE` works. `operations` and `syncs` list what ran on it."""

    def __init__(self):
        super().__init__()
        self.operations, self.syncs, self._constructors = [], [], _Constructors()
        self._ties = patch.object(torch.nn.Module, "to", _move_with_ties)

    def __enter__(self):
        self._constructors.__enter__()
        self._ties.start()
        return super().__enter__()

    def __exit__(self, *error):
        super().__exit__(*error)
        self._ties.stop()
        self._constructors.__exit__(*error)

    def __torch_dispatch__(self, func, types, args=(), kwargs=None):
        kwargs, operator = kwargs or {}, func.overloadpacket
        tensors = [x for x in tree_leaves((args, kwargs)) if isinstance(x, torch.Tensor)]
        on_device = [x for x in tensors if isinstance(x, DeviceTensor)]
        destination = kwargs.get("device") or (DEVICE if on_device else CPU)
        if not on_device and destination != DEVICE:
            return func(*args, **kwargs)

        on_host = [x for x in tensors if not isinstance(x, DeviceTensor)]
        may_mix = operator in COPIES or (operator in INDEXING and isinstance(args[0], DeviceTensor))
        if not may_mix and any(x.ndim or operator in (aten.stack, aten.cat) for x in on_host):
            raise RuntimeError(f"{func} expected all tensors to be on the same device")
        non_blocking = kwargs.get("non_blocking") or (operator == aten.copy_ and args[-1] is True)
        transfers = may_mix and (on_host or destination == CPU) and not non_blocking
        has_mask = operator in INDEXING and any(x.dtype == torch.bool for x in tensors[1:])
        if transfers or has_mask or operator in SYNCHRONIZING:
            self.syncs.append(func)
        if not func.is_view:
            self.operations.append(func)

        host_args, host_kwargs = tree_map_only(DeviceTensor, lambda x: x.host, (args, kwargs))
        if "device" in kwargs:
            host_kwargs["device"] = CPU
        result = func(*host_args, **host_kwargs)
        if destination == CPU or (operator == aten.copy_ and args[0].is_cpu):
            return result
        result = tree_map_only(torch.Tensor, DeviceTensor, result)
        if result is None or func.is_view:
            return result
        return return_and_correct_aliasing(func, args, kwargs, result)
