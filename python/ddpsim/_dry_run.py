"""Runs forward and backward on tensors that have shapes but no data, and counts what a GPU would compute and keep."""

from __future__ import annotations

import copy
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import torch
from torch._subclasses.fake_tensor import FakeTensorMode
from torch.utils._pytree import tree_map_only

from ddpsim._flops import as_on_a_gpu, flop_counter


@dataclass
class DryRun:
    forward_flops: int
    total_flops: int
    ready_flops: dict[int, int]  # FLOPs done when each parameter, by its position, got its gradient; in ready order.
    activation_bytes: int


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
    twin = copy.deepcopy(module, {id(tensor): _without_data(mode, tensor) for tensor in tensors})
    for part in twin.modules():
        if isinstance(part, torch.nn.SyncBatchNorm):  # It refuses to run without a GPU.
            vars(part)["forward"] = partial(torch.nn.modules.batchnorm._BatchNorm.forward, part)
    return twin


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
    counter = flop_counter()
    activations = _Activations([*twin.parameters(), *twin.buffers()])
    ready_flops: dict[int, int] = {}

    def on_ready(position: int, _: torch.Tensor) -> None:
        ready_flops.pop(position, None)  # Reentrant checkpoints accumulate more than once; the last time counts.
        ready_flops[position] = counter.get_total_flops()

    for position, parameter in enumerate(twin.parameters()):
        if parameter.requires_grad:
            parameter.register_post_accumulate_grad_hook(partial(on_ready, position))

    with mode, counter, as_on_a_gpu(), torch.enable_grad():
        with (
            torch.autocast("cpu", autocast, enabled=autocast is not None),
            torch.autograd.graph.saved_tensors_hooks(activations.keep, lambda tensor: tensor),
        ):
            loss = loss_of(twin(*args, **kwargs))
        forward_flops = counter.get_total_flops()
        loss.backward()
        return DryRun(forward_flops, counter.get_total_flops(), ready_flops, activations.size())
