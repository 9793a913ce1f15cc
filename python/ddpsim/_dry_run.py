"""Runs forward and backward on tensors that have shapes but no data, and counts what a GPU would compute and keep."""

from __future__ import annotations

import copy
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import torch
from torch._subclasses.fake_tensor import FakeTensorMode
from torch.overrides import TorchFunctionMode
from torch.utils import flop_counter
from torch.utils._pytree import tree_map_only


@dataclass
class DryRun:
    forward_flops: int
    total_flops: int
    ready_flops: dict[int, int]  # FLOPs done when each parameter, by its position, got its gradient; in ready order.
    activation_bytes: int


class _FusedAttention(TorchFunctionMode):
    """GPUs fuse attention even with dropout. CPUs do so only without it, and else keep the whole attention matrix."""

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        if func is torch.nn.functional.scaled_dot_product_attention and "dropout_p" in kwargs:
            kwargs = {**kwargs, "dropout_p": 0.0}
        return func(*args, **kwargs)


def _attention_flops(query: torch.Size, key: torch.Size, value: torch.Size, *_: Any, **__: Any) -> int:
    """Two matrix products: the scores, and their weighted sum of the values."""
    return 2 * query[:-1].numel() * key[-2] * (query[-1] + value[-1])


def _attention_backward_flops(_gradient: torch.Size, *shapes: Any, **__: Any) -> int:
    """Two products for each of forward's two, and the scores computed again."""
    return _attention_flops(*shapes) * 5 // 2


# PyTorch's counter knows the GPU's fused attention, but not the CPU's.
_ATTENTION_FLOPS = {
    torch.ops.aten._scaled_dot_product_flash_attention_for_cpu: _attention_flops,
    torch.ops.aten._scaled_dot_product_flash_attention_for_cpu_backward: _attention_backward_flops,
}


class _Activations:
    """The storage that autograd keeps for backward, without the module's own tensors and autocast's copies of them."""

    def __init__(self, own: Iterable[torch.Tensor]) -> None:
        self._own = {tensor.untyped_storage() for tensor in own}
        self._kept: set[torch.UntypedStorage] = set()

    def keep(self, tensor: torch.Tensor) -> torch.Tensor:
        if not self._is_cast_parameter(tensor if tensor._base is None else tensor._base):
            self._kept.add(tensor.untyped_storage())
        return tensor

    def size(self) -> int:
        return sum(storage.nbytes() for storage in self._kept - self._own)

    @staticmethod
    def _is_cast_parameter(tensor: torch.Tensor) -> bool:
        node = tensor.grad_fn
        return node is not None and node.name() == "ToCopyBackward0" and hasattr(node.next_functions[0][0], "variable")


def _without_data(mode: FakeTensorMode, tensor: torch.Tensor) -> torch.Tensor:
    with mode:
        empty = torch.empty(tensor.shape, dtype=tensor.dtype, device="cpu", requires_grad=tensor.requires_grad)
        return torch.nn.Parameter(empty, tensor.requires_grad) if isinstance(tensor, torch.nn.Parameter) else empty


def _copy_without_data(mode: FakeTensorMode, module: torch.nn.Module) -> torch.nn.Module:
    """Leaves `module` untouched, and keeps tied parameters tied."""
    attributes = [value for each in module.modules() for value in vars(each).values() if torch.is_tensor(value)]
    tensors = [*module.parameters(), *module.buffers(), *attributes]
    return copy.deepcopy(module, {id(tensor): _without_data(mode, tensor) for tensor in tensors})


def dry_run(
    module: torch.nn.Module,
    args: Sequence[Any],
    kwargs: Mapping[str, Any],
    loss_of: Callable[[Any], torch.Tensor],
    autocast: torch.dtype | None,
) -> DryRun:
    # Fake tensors are meta tensors that claim a real device, so autocast applies and forward may create tensors.
    mode = FakeTensorMode(allow_non_fake_inputs=True)
    twin = _copy_without_data(mode, module).train()
    args, kwargs = tree_map_only(torch.Tensor, partial(_without_data, mode), (tuple(args), dict(kwargs)))
    counter = flop_counter.FlopCounterMode(display=False, custom_mapping=_ATTENTION_FLOPS)
    activations = _Activations([*twin.parameters(), *twin.buffers()])
    ready_flops: dict[int, int] = {}

    def on_ready(position: int, _: torch.Tensor) -> None:
        ready_flops.pop(position, None)  # Reentrant checkpoints accumulate more than once; the last time counts.
        ready_flops[position] = counter.get_total_flops()

    for position, parameter in enumerate(twin.parameters()):
        if parameter.requires_grad:
            parameter.register_post_accumulate_grad_hook(partial(on_ready, position))

    with mode, counter, _FusedAttention(), torch.enable_grad():
        with (
            torch.autocast("cpu", autocast, enabled=autocast is not None),
            torch.autograd.graph.saved_tensors_hooks(activations.keep, lambda tensor: tensor),
        ):
            loss = loss_of(twin(*args, **kwargs))
        forward_flops = counter.get_total_flops()
        loss.backward()
        return DryRun(forward_flops, counter.get_total_flops(), ready_flops, activations.size())
