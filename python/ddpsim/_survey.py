"""What warm-up steps show of a model: the order of its gradients, which are unused, and how it accumulates."""

from __future__ import annotations

from collections import Counter
from functools import partial
from statistics import median_high
from typing import Any

import torch

from ddpsim._hooks import Hooks
from ddpsim._settings import ddp_settings, rank_and_world_size
from ddpsim._tensors import buffer_entries, parameter_entries
from ddpsim._wrappers import wrappers_of


class Survey:
    """Hooks every parameter, which costs time, so it ends before steps are timed."""

    def __init__(self, model: torch.nn.Module, hooks: Hooks) -> None:
        self.wrappers = wrappers_of(model)
        self.ddp, self._module = self.wrappers.ddp, self.wrappers.module
        self._ignored = set() if self.ddp is None else set(self.ddp.parameters_to_ignore)
        self._parameters = [(name, each) for name, each in self._module.named_parameters() if name not in self._ignored]
        self._ready_order: dict[int, None] = {}
        self._gradients_in_step: Counter[int] = Counter()
        self._micro_batches: list[int] = []
        self._saw_no_sync = False
        for position, (_, parameter) in enumerate(self._parameters):
            if parameter.requires_grad:
                hooks.add(parameter.register_post_accumulate_grad_hook, partial(self._on_gradient, position))

    def end_step(self) -> None:
        if self._gradients_in_step:
            self._micro_batches.append(median_high(self._gradients_in_step.values()))
        self._gradients_in_step.clear()

    def last_parameter(self) -> torch.Tensor:
        """The one whose gradient ends backward."""
        if not self._ready_order:
            raise ValueError("none of the model's parameters got a gradient; pass the model that is being trained")
        return self._parameters[next(reversed(self._ready_order))][1]

    def facts(self) -> dict[str, Any]:
        """The keys of a recording that describe the model and how it is run."""
        settings = {"ranks": rank_and_world_size()[1]} if self.ddp is None else ddp_settings(self.ddp)
        settings["accumulate"] = median_high(self._micro_batches)
        if self.ddp is not None and settings["accumulate"] > 1:
            settings["no_sync"] = self._saw_no_sync
        return {
            "ddp": self.ddp is not None,
            "compiled": self.wrappers.compiled,
            "settings": {**settings, "torch_version": str(torch.__version__)},
            "parameters": parameter_entries(self._parameters, self._ready_order),
            "ready_order": list(self._ready_order),
            "buffers": buffer_entries(each for each in self._module.named_buffers() if each[0] not in self._ignored),
        }

    def _on_gradient(self, position: int, _: torch.Tensor) -> None:
        self._ready_order.pop(position, None)
        self._ready_order[position] = None
        self._gradients_in_step[position] += 1
        # DDP clears this flag in a forward under no_sync().
        self._saw_no_sync |= self.ddp is not None and not self.ddp.require_forward_param_sync
