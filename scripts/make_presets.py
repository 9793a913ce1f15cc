#!/usr/bin/env python3
"""Writes the job presets in configs/jobs from the PyTorch modules themselves. Nothing is downloaded.

Needs torch, torchvision, transformers and the ddpsim package: PYTHONPATH=python scripts/make_presets.py [NAME...]
"""

from __future__ import annotations

import argparse
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
import torchvision
import transformers

import ddpsim


@dataclass(frozen=True)
class Preset:
    model: str
    build: Callable[[], torch.nn.Module]
    batch: int
    tflops: float  # Assumed: a round figure for what an A100 achieves on such a model, in eager mode.
    tokens: int | None = None  # In a sequence. Without it, the input is an image.
    autocast: torch.dtype | None = torch.bfloat16
    optimizer: str = "adamw"


def bert(**config: Any) -> torch.nn.Module:
    return transformers.BertForMaskedLM(transformers.BertConfig(**config))


def gpt2(**config: Any) -> torch.nn.Module:
    return transformers.GPT2LMHeadModel(transformers.GPT2Config(use_cache=False, **config))


def llama(**config: Any) -> torch.nn.Module:
    return transformers.LlamaForCausalLM(transformers.LlamaConfig(use_cache=False, **config))


PRESETS = {
    "resnet18": Preset("ResNet-18", torchvision.models.resnet18, 128, 30, autocast=None, optimizer="sgd-momentum"),
    "resnet50": Preset("ResNet-50", torchvision.models.resnet50, 64, 20, autocast=None, optimizer="sgd-momentum"),
    "vit-b16": Preset("ViT-B/16", torchvision.models.vit_b_16, 128, 100),
    "bert-base": Preset("BERT-base masked LM", bert, 32, 100, tokens=512),
    "bert-large": Preset(
        "BERT-large masked LM",
        lambda: bert(hidden_size=1024, num_hidden_layers=24, num_attention_heads=16, intermediate_size=4096),
        batch=16,
        tflops=120,
        tokens=512,
    ),
    "gpt2": Preset("GPT-2", gpt2, 8, 100, tokens=1024),
    "gpt2-xl": Preset("GPT-2 XL", lambda: gpt2(n_embd=1600, n_layer=48, n_head=25), 4, 120, tokens=1024),
    "llama-1b": Preset(
        "Llama-style decoder with tied embeddings",
        lambda: llama(
            vocab_size=128256,
            hidden_size=2048,
            intermediate_size=8192,
            num_hidden_layers=16,
            num_attention_heads=32,
            num_key_value_heads=8,
            tie_word_embeddings=True,
        ),
        batch=2,
        tflops=150,
        tokens=2048,
    ),
}


def job_of(name: str) -> dict[str, Any]:
    preset = PRESETS[name]
    with torch.device("meta"):
        module = preset.build()
        if preset.tokens:
            tokens = torch.empty(preset.batch, preset.tokens, dtype=torch.long)
            inputs: Any = {"input_ids": tokens, "labels": tokens}
        else:
            inputs = torch.empty(preset.batch, 3, 224, 224)
    count = sum(parameter.numel() for parameter in module.parameters())
    size = f"{count / 1e9:.2f}B" if count >= 1e9 else f"{count / 1e6:.0f}M"
    samples = f"{preset.batch} x {preset.tokens} tokens" if preset.tokens else f"{preset.batch} images"
    precision = "bf16 autocast" if preset.autocast else "fp32"
    return ddpsim.describe(
        module,
        inputs,
        tflops=preset.tflops,
        autocast=preset.autocast,
        optimizer=preset.optimizer,
        name=name,
        description=f"{preset.model}, {size} parameters; {samples}, {precision}, at an assumed {preset.tflops} TFLOPS",
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"any of {', '.join(PRESETS)}; all by default")
    parser.add_argument("-o", "--output", type=Path, default=Path(__file__).parents[1] / "configs/jobs")
    options = parser.parse_args()
    if unknown := set(options.names) - set(PRESETS):
        parser.error(f"unknown preset {min(unknown)!r}; choose from {', '.join(PRESETS)}")
    for name in options.names or PRESETS:
        job = job_of(name)
        ddpsim.save_job(job, options.output / f"{name}.json")
        print(f"{name}: {job['description']}")


if __name__ == "__main__":
    main()
