"""A module's parameters and buffers, as job files and recordings list them."""

from __future__ import annotations

from collections.abc import Container, Iterable
from typing import Any

import torch


def size_of(tensor: torch.Tensor) -> int:
    return tensor.numel() * tensor.element_size()


def tensor_entry(name: str, tensor: torch.Tensor) -> dict[str, Any]:
    dtype = {} if tensor.dtype == torch.float32 else {"dtype": str(tensor.dtype).removeprefix("torch.")}
    return {"name": name, "bytes": size_of(tensor), **dtype}


def buffer_entries(buffers: Iterable[tuple[str, torch.Tensor]]) -> list[dict[str, Any]]:
    return [tensor_entry(name, buffer) for name, buffer in buffers]


def parameter_entries(parameters: Iterable[tuple[str, torch.Tensor]], ready: Container[int]) -> list[dict[str, Any]]:
    """`ready` holds the positions of the parameters that got a gradient; the others are frozen or unused."""
    entries = []
    for position, (name, parameter) in enumerate(parameters):
        entry = {**tensor_entry(name, parameter), "shape": list(parameter.shape)}
        if position not in ready:
            entry["unused" if parameter.requires_grad else "frozen"] = True
        entries.append(entry)
    return entries
