"""DDP's settings and an optimizer's kind, under ddpsim's names."""

from __future__ import annotations

import os
from typing import Any

import torch
import torch.distributed as dist
from torch.nn.parallel import DistributedDataParallel

MIB = 2**20


def rank_and_world_size() -> tuple[int, int]:
    return (dist.get_rank(), dist.get_world_size()) if dist.is_available() and dist.is_initialized() else (0, 1)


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
