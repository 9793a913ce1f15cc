"""PyTorch's FLOP counter, and what it takes for a run on the CPU to count as one on a GPU would."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from unittest.mock import patch

import torch
from torch.utils.flop_counter import FlopCounterMode


def _attention(query: torch.Size, key: torch.Size, value: torch.Size, *_: Any, **__: Any) -> int:
    """Two matrix products: the scores, and their weighted sum of the values."""
    return 2 * query[:-1].numel() * key[-2] * (query[-1] + value[-1])


def _attention_backward(_gradient: torch.Size, *shapes: Any, **__: Any) -> int:
    """Two products for each of forward's two, and the scores computed again."""
    return _attention(*shapes) * 5 // 2


def _convolution_backward(gradient: torch.Size, inputs: torch.Size, weight: torch.Size, *rest: Any, **_: Any) -> int:
    """The input's gradient and the weight's each cost as much as forward."""
    transposed, wanted = rest[4], rest[7]
    positions = inputs if transposed else gradient
    return 2 * positions[0] * positions[2:].numel() * weight.numel() * sum(map(bool, wanted[:2]))


def flop_counter() -> FlopCounterMode:
    """PyTorch's own formulas lack the CPU's fused attention, and ignore groups in a convolution's weight gradient."""
    formulas = {
        torch.ops.aten._scaled_dot_product_flash_attention_for_cpu: _attention,
        torch.ops.aten._scaled_dot_product_flash_attention_for_cpu_backward: _attention_backward,
        torch.ops.aten.convolution_backward: _convolution_backward,
    }
    return FlopCounterMode(display=False, custom_mapping=formulas)


@contextmanager
def as_on_a_gpu() -> Iterator[None]:
    """Drops attention's dropout, with which only GPUs fuse it, and oneDNN, whose recurrent layers hide their FLOPs."""
    attend = torch.nn.functional.scaled_dot_product_attention

    def without_dropout(
        query: Any, key: Any, value: Any, attn_mask: Any = None, dropout_p: float = 0, *rest: Any, **options: Any
    ) -> torch.Tensor:
        return attend(query, key, value, attn_mask, 0.0, *rest, **options)

    had_onednn = torch._C._get_mkldnn_enabled()
    torch._C._set_mkldnn_enabled(False)
    try:
        with patch.object(torch.nn.functional, "scaled_dot_product_attention", without_dropout):
            yield
    finally:
        torch._C._set_mkldnn_enabled(had_onednn)
