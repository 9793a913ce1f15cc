"""Finds a model's DDP wrapper and reads its settings, and an optimizer's kind, under ddpsim's names."""

from __future__ import annotations

import gc
import os
from typing import Any

import torch
import torch.distributed as dist
from torch.nn.parallel import DistributedDataParallel

MIB = 2**20


def rank_and_world_size() -> tuple[int, int]:
    return (dist.get_rank(), dist.get_world_size()) if dist.is_available() and dist.is_initialized() else (0, 1)


def is_compiled(module: torch.nn.Module) -> bool:
    """Whether this module itself, not merely a part of it, runs under torch.compile."""
    return "_orig_mod" in module._modules or getattr(module, "_compiled_call_impl", None) is not None


def unwrapped(model: torch.nn.Module) -> torch.nn.Module:
    """The user's module, without DDP and torch.compile around it."""
    if isinstance(model, DistributedDataParallel):
        return unwrapped(model.module)
    original = model._modules.get("_orig_mod")
    return model if original is None else unwrapped(original)


def find_ddp(model: torch.nn.Module) -> DistributedDataParallel | None:
    """The DDP wrapper in or around `model`."""
    inside = [module for module in model.modules() if isinstance(module, DistributedDataParallel)]
    if len(inside) > 1:
        raise ValueError("the model holds several DistributedDataParallel instances; pass the one to record")
    if inside or not (dist.is_available() and dist.is_initialized()):
        return inside[0] if inside else None
    # Hugging Face Trainer shows its callbacks only the bare module, which has no link to its wrapper.
    gc.collect()
    wrappers = (each for each in gc.get_objects() if issubclass(type(each), DistributedDataParallel))
    return next((each for each in wrappers if unwrapped(each) is unwrapped(model)), None)


def comm_hook_of(ddp: DistributedDataParallel) -> str | None:
    """The `comm_hook` setting, or None for a hook that ddpsim has no model of."""
    name = str(ddp._get_ddp_logging_data().get("comm_hook", "")).lower().rpartition(".")[2]
    plain = {"": "none", "allreduce": "none", "allreduce_hook": "none"}
    return {**plain, "fp16_compress": "fp16", "fp16_compress_hook": "fp16", "bf16_compress_hook": "bf16"}.get(name)


def _bucket_settings(ddp: DistributedDataParallel) -> dict[str, Any]:
    if limits := getattr(ddp, "bucket_bytes_cap_list", None):
        return {"bucket_cap_mb_list": [limit / MIB for limit in limits]}
    # Before PyTorch 2.4, a cap of 25 was the default.
    is_default = getattr(ddp, "bucket_bytes_cap_default", ddp.bucket_bytes_cap == 25 * MIB)
    return {"bucket_cap_mb": "default" if is_default else ddp.bucket_bytes_cap / MIB}


def ddp_settings(ddp: DistributedDataParallel) -> dict[str, Any]:
    ranks = dist.get_world_size(ddp.process_group)
    settings = {
        "ranks": ranks,
        **_bucket_settings(ddp),
        "find_unused_parameters": bool(ddp.find_unused_parameters),
        "static_graph": bool(ddp.static_graph),
        "gradient_as_bucket_view": bool(ddp.gradient_as_bucket_view),
        "broadcast_buffers": bool(ddp.broadcast_buffers),
        "comm_hook": comm_hook_of(ddp) or "none",
    }
    # A run on one node does not show how many GPUs a node has.
    if (per_node := int(os.environ.get("LOCAL_WORLD_SIZE", ranks))) < ranks:
        settings["gpus_per_node"] = per_node
    return settings


def optimizer_name(optimizer: torch.optim.Optimizer) -> str:
    name = type(optimizer).__name__.lower()
    return "sgd-momentum" if name == "sgd" and any(group["momentum"] for group in optimizer.param_groups) else name
