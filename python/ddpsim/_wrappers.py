"""Finds what DistributedDataParallel and torch.compile have put around a user's module."""

from __future__ import annotations

import gc
from dataclasses import dataclass

import torch
from torch.nn.parallel import DistributedDataParallel


def _wrapped_by(module: torch.nn.Module) -> torch.nn.Module | None:
    children = vars(module).get("_modules", {})
    child: torch.nn.Module | None = children.get(
        "module" if isinstance(module, DistributedDataParallel) else "_orig_mod"
    )
    return child


def _layers(model: torch.nn.Module) -> list[torch.nn.Module]:
    """`model`, then what it wraps, down to the user's module."""
    inner = _wrapped_by(model)
    return [model] if inner is None else [model, *_layers(inner)]


def _is_compiled(module: torch.nn.Module) -> bool:
    return "_orig_mod" in module._modules or getattr(module, "_compiled_call_impl", None) is not None


def unwrapped(model: torch.nn.Module) -> torch.nn.Module:
    return _layers(model)[-1]


@dataclass(frozen=True)
class Wrappers:
    module: torch.nn.Module  # The user's own.
    ddp: DistributedDataParallel | None
    compiled: bool
    # Where to time forward: inside DDP, which first waits for buffers, but outside torch.compile, which skips hooks.
    entry: torch.nn.Module


def wrappers_of(model: torch.nn.Module) -> Wrappers:
    """`model` may be the bare module or any of its wrappers, or hold one DDP instance among its parts."""
    inside = [part for part in model.modules() if isinstance(part, DistributedDataParallel)]
    if len(inside) > 1:
        raise ValueError("the model holds several DistributedDataParallel instances; pass the one to record")
    given = inside[0] if inside else model
    # A module has no link to its wrappers, and Hugging Face Trainer shows its callbacks only the bare one.
    gc.collect()
    alive = (_layers(each) for each in gc.get_objects() if issubclass(type(each), torch.nn.Module))
    layers = max([_layers(given), *(each for each in alive if any(layer is given for layer in each))], key=len)
    return Wrappers(
        layers[-1],
        next((layer for layer in layers if isinstance(layer, DistributedDataParallel)), None),
        any(map(_is_compiled, layers[0].modules())),
        next(filter(_is_compiled, layers), layers[-1]),
    )
