"""Any nn.Module as a job, without a GPU or the module's weights."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import torch
from torch._subclasses.fake_tensor import DataDependentOutputException, DynamicOutputShapeException
from torch.utils._pytree import tree_leaves

from ddpsim._dry_run import dry_run
from ddpsim._tensors import buffer_entries, parameter_entries
from ddpsim._wrappers import unwrapped

# Tensors of state that each optimizer keeps for a parameter.
_OPTIMIZER_STATES = {"sgd": 0, "sgd-momentum": 1, "adagrad": 1, "rmsprop": 1, "adam": 2, "adamw": 2}


def _tensors_in(nested: Any) -> list[torch.Tensor]:
    return [leaf for leaf in tree_leaves(nested) if isinstance(leaf, torch.Tensor)]


def _default_loss(output: Any) -> torch.Tensor:
    """The output's own loss if it has one, as Hugging Face models do; else the sum of all that it holds."""
    own = output.get("loss") if isinstance(output, Mapping) else None
    sums = [tensor.sum().real.float() for tensor in _tensors_in(output if own is None else own) if tensor.requires_grad]
    if not sums:
        raise ValueError("no tensor in the module's output needs a gradient; pass loss=, or unfreeze a parameter")
    return torch.stack(sums).sum()


def _batch_of(inputs: Any) -> int:
    for tensor in _tensors_in(inputs):
        if tensor.dim() > 0:
            return len(tensor)
    raise ValueError("no input has a first dimension to take the batch size from; pass batch=")


def _optimizer_ms(optimizer: str, gradient_bytes: int, memory_gb_per_s: float) -> float:
    """A fused step is bound by memory: it reads the gradient, and reads and writes the parameter and each state."""
    return round(gradient_bytes * (3 + 2 * _OPTIMIZER_STATES[optimizer]) / memory_gb_per_s / 1e6, 4)


def _caveats(module: torch.nn.Module) -> list[dict[str, str]]:
    """What DDP would communicate that the job does not show."""
    parts = list(module.modules())
    messages = {}
    if any(isinstance(part, torch.nn.SyncBatchNorm) for part in parts):
        messages["other-collectives"] = "SyncBatchNorm's own collectives are not counted; record a run to include them"
    if any(isinstance(part, (torch.nn.Embedding, torch.nn.EmbeddingBag)) and part.sparse for part in parts):
        messages["sparse-gradients"] = "sparse gradients count as dense, but DDP sends each in a bucket of its own"
    return [{"code": code, "message": message} for code, message in messages.items()]


def describe(
    module: torch.nn.Module,
    inputs: torch.Tensor | Sequence[Any] | Mapping[str, Any],
    *,
    tflops: float,
    loss: Callable[[Any], torch.Tensor] = _default_loss,
    autocast: torch.dtype | None = None,
    batch: int | None = None,
    optimizer: str = "adamw",
    memory_gb_per_s: float = 1300,
    name: str | None = None,
    description: str | None = None,
) -> dict[str, Any]:
    """Returns the job of one training step of `module`, for `save_job`. Its times are estimates.

    Only shapes and dtypes are read, so module and inputs may be on the meta device. Neither is changed.

    Args:
        inputs: One micro-batch: a tensor, a tuple of positional arguments, or a dict of keyword arguments.
        tflops: The rate that the device achieves on this model, not its peak.
        loss: From the module's output to the scalar that backward starts at.
        autocast: The dtype that forward runs under, if any. It changes activations and the order of gradients.
        batch: Samples in `inputs`; by default the first dimension of the first tensor.
        optimizer: sgd, sgd-momentum, adagrad, rmsprop, adam or adamw.
        memory_gb_per_s: The device's achieved memory bandwidth, which sets the optimizer's time.
    """
    if optimizer not in _OPTIMIZER_STATES:
        raise ValueError(f"unknown optimizer {optimizer!r}; choose from {', '.join(_OPTIMIZER_STATES)}")
    if not (tflops > 0 and memory_gb_per_s > 0):
        raise ValueError("tflops and memory_gb_per_s must be above 0")
    module = unwrapped(module)
    if isinstance(inputs, torch.Tensor):
        inputs = (inputs,)
    args, kwargs = ((), dict(inputs)) if isinstance(inputs, Mapping) else (inputs, {})
    try:
        run = dry_run(module, args, kwargs, loss, autocast)
    except (DataDependentOutputException, DynamicOutputShapeException) as error:
        raise ValueError(
            f"the module depends on its tensors' values ({error.func}), which describe does not have; "
            "record a real step with ddpsim.Recorder"
        ) from error
    if run.total_flops == 0:
        raise ValueError(
            "the module has no matrix product, convolution or attention to estimate times from; "
            "record a real step with ddpsim.Recorder"
        )

    def ms(flops: int) -> float:
        return round(flops / tflops / 1e9, 6)

    entries = parameter_entries(module.named_parameters(), run.ready_flops)
    entries = [{**entry, "index": index} for index, entry in enumerate(entries)]
    gradients = [{**entries[index], "ready_ms": ms(flops)} for index, flops in run.ready_flops.items()]
    job = {
        "format": "ddpsim-job",
        "version": 1,
        "name": name or type(module).__name__,
        "description": description,
        "estimated": True,
        "recorded": {
            "ddp": False,
            "settings": {"ranks": 1, "batch": batch or _batch_of((args, kwargs)), "tflops": tflops},
        },
        "overheads": "gpu",
        "optimizer": optimizer,
        "activation_bytes": run.activation_bytes,
        "forward_ms": ms(run.forward_flops),
        "backward_end_ms": ms(run.total_flops),
        "optimizer_ms": _optimizer_ms(optimizer, sum(entry["bytes"] for entry in gradients), memory_gb_per_s),
        "gradients": gradients,
        "parameters": [entry for entry in entries if entry["index"] not in run.ready_flops],
        "buffers": buffer_entries(module.named_buffers()),
        "caveats": _caveats(module),
    }
    return {key: value for key, value in job.items() if value not in (None, [])}
