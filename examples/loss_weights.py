"""Shows in real DDP that the factors of `ddpsim weights` give the combined batch's update, and plain means do not.

torchrun --nproc-per-node 2 examples/loss_weights.py --tokens 2,6
torchrun --nproc-per-node 2 examples/loss_weights.py --tokens 2,0 --tokens 6,8
"""

from __future__ import annotations

import argparse
import json
import os
import subprocess
from collections.abc import Iterable

import torch
import torch.distributed as dist
from torch import nn
from torch.nn.functional import cross_entropy
from torch.nn.parallel import DistributedDataParallel

WIDTH, CLASSES, PADDING = 8, 5, -100


def new_model() -> nn.Module:
    torch.manual_seed(0)
    return nn.Linear(WIDTH, CLASSES, dtype=torch.float64)


def update(model: nn.Module, losses: Iterable[torch.Tensor]) -> torch.Tensor:
    """What one step of SGD adds to the parameters."""
    before = nn.utils.parameters_to_vector(model.parameters())
    for loss in losses:
        torch.autograd.backward(loss)
    torch.optim.SGD(model.parameters(), lr=1).step()
    return (nn.utils.parameters_to_vector(model.parameters()) - before).detach()


def errors(tokens: list[list[int]], scales: list[float]) -> dict[str, float]:
    """Each way's distance from the combined batch's update, as a share of it. `tokens` is by micro-batch, then rank."""
    counts = torch.tensor(tokens)
    micro_batches, ranks = counts.shape
    rank, length = dist.get_rank(), int(counts.max())
    torch.manual_seed(1)
    inputs = torch.randn(micro_batches, ranks, length, WIDTH, dtype=torch.float64)
    labels = torch.randint(CLASSES, inputs.shape[:-1]).masked_fill(torch.arange(length) >= counts[..., None], PADDING)

    whole = new_model()
    combined = update(whole, [cross_entropy(whole(inputs.flatten(0, 2)), labels.flatten())])

    def error(factors: torch.Tensor) -> float:
        """With each micro-batch's summed loss multiplied by its factor."""
        ddp = DistributedDataParallel(new_model())
        sums = (cross_entropy(ddp(x), y, reduction="sum") for x, y in zip(inputs[:, rank], labels[:, rank]))
        return float((update(ddp, map(torch.mul, sums, factors)) - combined).norm() / combined.norm())

    own = counts[:, rank].double()
    means = 1 / own.clamp(min=1) / micro_batches  # Without the clamp, the mean of no tokens is NaN.
    all_tokens = own.sum()
    dist.all_reduce(all_tokens)
    return {
        "mean loss": error(means),
        "mean loss x scale": error(means * torch.tensor(scales, dtype=torch.float64).view_as(counts)[:, rank]),
        "summed loss x ranks / all tokens": error((ranks / all_tokens).expand(micro_batches)),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--tokens", action="append", required=True, help="on each rank; repeat for each micro-batch")
    rows = parser.parse_args().tokens
    command = [os.environ.get("DDPSIM", "ddpsim"), "weights", "--json", *(f"--tokens={row}" for row in rows)]
    weights = json.loads(subprocess.check_output(command))
    if weights["ranks"] != int(os.environ.get("WORLD_SIZE", 0)):
        parser.error(f"--tokens names {weights['ranks']} ranks; start as many with torchrun --nproc-per-node")
    dist.init_process_group("gloo")
    for way, error in errors([[int(count) for count in row.split(",")] for row in rows], weights["loss_scale"]).items():
        if dist.get_rank() == 0:
            print(f"{way:<32}  differs from the combined batch's update by {error:.1%}")
    dist.destroy_process_group()


if __name__ == "__main__":
    main()
