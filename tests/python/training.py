"""A small model and training loop, and what real DDP did with them."""

import gzip
import json
import warnings
from contextlib import nullcontext

import torch
from torch import nn
from torch.distributed.algorithms.ddp_comm_hooks.default_hooks import fp16_compress_hook
from torch.nn.parallel import DistributedDataParallel

import ddpsim

SHORT = {"warmup": 3, "timed": 2, "traced": 4}  # A recorder's options,
STEPS = 10  # and the steps that it then needs.


class Net(nn.Module):
    """About 3 MiB of gradients in layers of different sizes. It returns its loss."""

    def __init__(self, unused=False, frozen=False, mixed=False, norm=False):
        super().__init__()
        self.embedding = nn.Embedding(300, 256)
        self.spare = nn.Linear(200, 200) if unused else None
        self.body = nn.ModuleList([nn.Linear(256, 700), nn.Linear(700, 300), nn.Linear(300, 500), nn.Linear(500, 256)])
        self.norm = nn.BatchNorm1d(256) if norm else nn.Identity()
        self.head = nn.Linear(256, 300, bias=False)
        self.head.weight = self.embedding.weight
        self.body[2].requires_grad_(not frozen)
        if mixed:
            self.body[1].double()

    def forward(self, tokens):
        hidden = self.embedding(tokens)
        for layer in self.body:
            hidden = layer(hidden.to(layer.weight.dtype)).relu()
        return nn.functional.cross_entropy(self.head(self.norm(hidden)), tokens)


def tokens():
    return torch.arange(32)


def wrap(module, comm_hook="none", **options):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", FutureWarning)  # PyTorch 2.13 renames broadcast_buffers.
        ddp = DistributedDataParallel(module, **options)
    if comm_hook == "fp16":
        ddp.register_comm_hook(None, fp16_compress_hook)
    return ddp


def train(model, steps, after_step=lambda: None, accumulate=1, no_sync=True, inputs=tokens):
    optimizer = torch.optim.SGD(model.parameters(), lr=1e-3, momentum=0.9)
    for _ in range(steps):
        for left in reversed(range(accumulate)):
            with model.no_sync() if left and no_sync and hasattr(model, "no_sync") else nullcontext():
                model(inputs()).backward()
        optimizer.step()
        optimizer.zero_grad()
        after_step()


def record(model, folder, **loop):
    recorder = ddpsim.Recorder(model, folder, **SHORT)
    train(model, STEPS, recorder.step, **loop)
    assert recorder.done


def buckets_of(ddp):
    """The sizes of the reducer's own buckets, in launch order."""
    return [bucket.buffer().nbytes for bucket in ddp.reducer._get_zeros_like_grad_buckets()]


def recording_in(folder, rank=0):
    return trace_in(folder, rank)["ddpsim"]


def trace_in(folder, rank=0):
    return json.loads(gzip.decompress((folder / f"rank{rank}.json.gz").read_bytes()))
