"""Times all-reduces through torch.distributed, and writes the table that `ddpsim fit` and --cluster read.

example:
  torchrun --nproc-per-node 8 -m ddpsim.measure -o all_reduce.csv
"""

from __future__ import annotations

import argparse
import os
import re
import sys
import time
from collections.abc import Sequence
from datetime import timedelta
from pathlib import Path
from statistics import median
from typing import NoReturn

import torch
import torch.distributed as dist

from ddpsim._files import replacing

BAD_INPUT, MACHINE_FAILED = 2, 3
ROUNDS = 5  # Each goes through all sizes, so that a passing disturbance spoils one sample of a size, not all.
BATCH_SECONDS = 0.02  # Calls run back to back for about this long, which hides the cost of waiting for the device.
MOST_CALLS = 20
UNITS = {"": 1, "b": 1, "kb": 10**3, "mb": 10**6, "gb": 10**9, "kib": 2**10, "mib": 2**20, "gib": 2**30}


def fail(status: int, message: str) -> NoReturn:
    print(f"ddpsim.measure: {message}\n", end="", file=sys.stderr)
    sys.exit(status)


def parse_size(text: str) -> int:
    """Bytes, rounded down to whole float32 elements."""
    match = re.fullmatch(r"(\d+(?:\.\d+)?) ?([a-z]*)", text.lower())
    size = int(float(match[1]) * UNITS[match[2]]) // 4 * 4 if match and match[2] in UNITS else 0
    if size == 0:
        raise argparse.ArgumentTypeError(f"{text!r} is not a size of 4 bytes or more; write it like 64MiB or 1GB")
    return size


def doubling(smallest: int, largest: int) -> list[int]:
    return [*(smallest << shift for shift in range(largest.bit_length()) if smallest << shift < largest), largest]


def parse_options(arguments: Sequence[str] | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser("ddpsim.measure", None, __doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("-o", "--output", type=Path, default=Path("all_reduce.csv"), help="default: %(default)s")
    parser.add_argument("--min-size", type=parse_size, default="1KiB", help="default: %(default)s")
    parser.add_argument("--max-size", type=parse_size, default="256MiB", help="default: %(default)s")
    parser.add_argument("--device", help="cpu, cuda, xpu...; default: the machine's accelerator, else cpu")
    parser.add_argument("--backend", help="nccl, gloo, xccl...; default: PyTorch's choice for the device")
    parser.add_argument("--timeout", type=float, default=120, help="seconds to wait for a peer; default: %(default)s")
    options = parser.parse_args(arguments)
    if options.min_size >= options.max_size:
        parser.error("--min-size must be below --max-size")
    return options


def choose_device(kind: str | None, backend: str | None) -> torch.device:
    if kind is None:
        found = (each for each in ("cuda", "xpu") if hasattr(torch, each) and getattr(torch, each).is_available())
        kind = "cpu" if backend == "gloo" else next(found, "cpu")
    if kind == "cpu":
        return torch.device(kind)
    accelerator = getattr(torch, kind, None)
    if not hasattr(accelerator, "device_count") or accelerator is None:
        fail(BAD_INPUT, f"PyTorch knows no device {kind!r}; pass --device cpu, cuda or xpu")
    # A launcher may show each rank only its own device.
    index = 0 if accelerator.device_count() == 1 else int(os.environ.get("LOCAL_RANK", 0))
    if index >= accelerator.device_count():
        fail(MACHINE_FAILED, f"this node has no {kind} device {index}; start fewer ranks on it, or pass --device cpu")
    accelerator.set_device(index)
    return torch.device(kind, index)


def most_over_ranks(value: float, device: torch.device) -> float:
    """Also aligns the ranks, and waits for the device."""
    tensor = torch.tensor([value], device=device)
    dist.all_reduce(tensor, dist.ReduceOp.MAX)
    return tensor.item()


def seconds_per_call(tensor: torch.Tensor, calls: int) -> float:
    """On the slowest rank."""
    most_over_ranks(0.0, tensor.device)
    start = time.perf_counter()
    for _ in range(calls):
        dist.all_reduce(tensor)
    getattr(torch, tensor.device.type).synchronize()
    return most_over_ranks((time.perf_counter() - start) / calls, tensor.device)


def measure(sizes: Sequence[int], device: torch.device) -> list[float]:
    """The median time of an in-place float32 sum at each size, in seconds."""
    buffer = torch.zeros(max(sizes) // 4, device=device)
    tensors = [buffer[: size // 4] for size in sizes]
    for tensor in tensors:
        dist.all_reduce(tensor)  # Connections are made on first use, and differ by size.
    calls = [max(1, min(MOST_CALLS, int(BATCH_SECONDS / seconds_per_call(tensor, 1)))) for tensor in tensors]
    rounds = [[seconds_per_call(tensor, count) for tensor, count in zip(tensors, calls)] for _ in range(ROUNDS)]
    return [median(samples) for samples in zip(*rounds)]


def table(sizes: Sequence[int], seconds: Sequence[float]) -> str:
    shape = {"backend": str(dist.get_backend()), "ranks": str(dist.get_world_size())}
    if nodes := os.environ.get("GROUP_WORLD_SIZE"):  # Set by torchrun.
        shape["nodes"] = nodes
    rows = [[*shape.values(), str(size), f"{each * 1e6:.1f}"] for size, each in zip(sizes, seconds)]
    return "".join(",".join(row) + "\n" for row in [[*shape, "bytes", "time_us"], *rows])


def run(options: argparse.Namespace, device: torch.device) -> None:
    output: Path = options.output
    is_first = dist.get_rank() == 0
    cannot_write = is_first and (output.is_dir() or not os.access(output.parent, os.W_OK))
    if most_over_ranks(float(cannot_write), device):
        fail(BAD_INPUT, f"rank 0 cannot write {output}; pass -o with a file in a folder that exists")
    sizes = doubling(options.min_size, options.max_size)
    seconds = measure(sizes, device)
    if is_first:
        text = table(sizes, seconds)
        print(text)  # First, so that a full disk loses nothing.
        with replacing(output) as partial:
            partial.write_text(text)
        print(f"Measured with {dist.get_backend()} on {device.type}. Next: ddpsim fit {output} -o cluster.json")


def main(arguments: Sequence[str] | None = None) -> None:
    options = parse_options(arguments)
    if int(os.environ.get("WORLD_SIZE", 1)) < 2:
        fail(BAD_INPUT, "one rank sends nothing; start at least two: torchrun --nproc-per-node 2 -m ddpsim.measure")
    device = choose_device(options.device, options.backend)
    backend = options.backend or dist.Backend.default_device_backend_map.get(device.type)
    if backend not in dist.Backend.backend_list:
        fail(BAD_INPUT, f"PyTorch knows no back end {backend!r}; pass --backend gloo, or nccl for GPUs")
    try:
        dist.init_process_group(backend, timeout=timedelta(seconds=options.timeout))
        run(options, device)
    except (RuntimeError, OSError, ValueError) as error:
        fail(MACHINE_FAILED, str(error).partition("\n")[0])
    finally:
        if dist.is_initialized():
            dist.destroy_process_group()


if __name__ == "__main__":
    main()
