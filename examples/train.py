"""A small DDP training run that records itself. It runs on GPUs if there are enough, and otherwise on CPUs.

torchrun --nproc-per-node 2 examples/train.py recording
torchrun --nproc-per-node 2 examples/train.py recording-4 --bucket-cap-mb 4
"""

import argparse
import os

import torch
import torch.distributed as dist
from torch import nn
from torch.nn.parallel import DistributedDataParallel

import ddpsim  # Added line 1 of 3.

BATCH, WIDTH, LAYERS = 64, 512, 8


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", help="where the recording goes")
    parser.add_argument("--bucket-cap-mb", type=float, help="passed to DistributedDataParallel")
    options = parser.parse_args()

    on_gpus = torch.cuda.device_count() >= int(os.environ.get("LOCAL_WORLD_SIZE", 1))
    device = torch.device("cuda", int(os.environ.get("LOCAL_RANK", 0))) if on_gpus else torch.device("cpu")
    layers = [layer for _ in range(LAYERS) for layer in (nn.Linear(WIDTH, WIDTH), nn.GELU())]
    model: nn.Module = nn.Sequential(*layers, nn.Linear(WIDTH, 10)).to(device)
    if on_gpus:
        torch.cuda.set_device(device)
    if "RANK" in os.environ:
        dist.init_process_group("nccl" if on_gpus else "gloo")
        model = DistributedDataParallel(model, bucket_cap_mb=options.bucket_cap_mb)
    optimizer = torch.optim.SGD(model.parameters(), lr=0.01, momentum=0.9)

    recorder = ddpsim.Recorder(model, options.folder, batch=BATCH)  # Added line 2.
    for _ in range(30):
        inputs, labels = torch.randn(BATCH, WIDTH, device=device), torch.randint(10, (BATCH,), device=device)
        nn.functional.cross_entropy(model(inputs), labels).backward()
        optimizer.step()
        optimizer.zero_grad()
        recorder.step()  # Added line 3.

    if dist.is_initialized():
        dist.destroy_process_group()


if __name__ == "__main__":
    main()
