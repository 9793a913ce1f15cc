"""One rank of the lab's real DDP runs. prove.py starts it on each host, with its task as JSON."""

from __future__ import annotations

import json
import os
import random
import sys
import time
from pathlib import Path
from typing import Any

import torch
import torch.distributed as dist
from torch.nn.parallel import DistributedDataParallel

import ddpsim
from models import MODELS


class Run:
    """A model under DDP with one cap."""

    def __init__(self, model: str, scale: float, cap: str) -> None:
        torch.manual_seed(0)
        self.ddp = DistributedDataParallel(MODELS[model](scale), bucket_cap_mb=None if cap == "default" else float(cap))
        self._optimizer = torch.optim.SGD(self.ddp.parameters(), lr=1e-3)

    def step(self) -> float:
        """Returns its time in milliseconds."""
        start = time.perf_counter()
        self.ddp().backward()
        self._optimizer.step()
        self._optimizer.zero_grad()
        return (time.perf_counter() - start) * 1e3

    def bucket_bytes(self) -> list[int]:
        """As DDP itself reports them, from its third step on."""
        return [int(size) for size in self.ddp._get_ddp_logging_data()["rebuilt_bucket_sizes"].split(",")]


def record(model: str, scale: float, folder: str, timed: int) -> None:
    run = Run(model, scale, "default")
    recorder = ddpsim.Recorder(run.ddp, folder, warmup=3, timed=timed)
    # Ranks take the same steps even if one's recorder gives up.
    for _ in range(3 + timed + 6):
        run.step()
        recorder.step()


def measure(model: str, scale: float, caps: list[str], rounds: int, steps: int, output: str) -> None:
    """Caps take turns, in a new order each round, so that a slow minute of the machine falls on all of them."""
    runs = {cap: Run(model, scale, cap) for cap in caps}
    for run in [*runs.values()] * 2:
        run.step()
    times: dict[str, list[float]] = {cap: [] for cap in caps}
    for seed in range(rounds):
        for cap in random.Random(seed).sample(caps, len(caps)):
            runs[cap].step()  # Aligns the ranks and refills the caches.
            times[cap] += [runs[cap].step() for _ in range(steps)]
    if dist.get_rank() == 0:
        results = {cap: {"step_ms": times[cap], "bucket_bytes": runs[cap].bucket_bytes()} for cap in caps}
        Path(output).write_text(json.dumps(results))


def main(task: dict[str, Any]) -> None:
    torch.set_num_threads(1)
    rank, ranks = int(os.environ["RANK"]), int(os.environ["WORLD_SIZE"])
    dist.init_process_group("gloo", f"file://{task.pop('store')}", world_size=ranks, rank=rank)
    if task.pop("action") == "record":
        record(**task)
    else:
        measure(**task)
    dist.destroy_process_group()


if __name__ == "__main__":
    main(json.loads(sys.argv[1]))
