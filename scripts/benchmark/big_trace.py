"""Writes the profiler trace of a made-up DDP run on a GPU, of any size, laid out as PyTorch writes it."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

LAYERS = 200
ELEMENTS = 262_144
LAYERS_IN_BUCKET = 25
SHAPES = f'"Input type": ["float", "float"], "Input Dims": [[{ELEMENTS}], [512, 512]]'


class Step:
    """One step's events, with their instants and ids left open so that the text can be repeated."""

    def __init__(self) -> None:
        self.events: list[tuple[str, float, int]] = []
        self.host = 0.0
        self.stream = 0.0
        self.thread = 1
        self.launches = 0

    def add(self, category: str, name: str, start: float, end: float, thread: int, arguments: str) -> None:
        process = 0 if category in ("kernel", "gpu_memcpy") else 4242
        text = (
            f'  {{\n    "ph": "X", "cat": "{category}", "name": "{name}", "pid": {process}, "tid": {thread},\n'
            f'    "ts": %.3f, "dur": {end - start:.3f},\n    "args": {{\n      {arguments}\n    }}\n  }},\n'
        )
        self.events.append((text, start, self.launches))

    @contextmanager
    def op(self, name: str, category: str = "cpu_op") -> Iterator[None]:
        start = self.host
        self.host += 2
        yield
        self.host += 2
        self.add(category, name, start, self.host, self.thread, f'"External id": %d, "Sequence number": 7, {SHAPES}')

    def launch(self, name: str, length: float, category: str = "kernel", stream: int = 7) -> float:
        self.launches += 1
        start = max(self.stream, self.host + 5)
        link = f'"correlation": %d, "stream": {stream}, "grid": [512, 1, 1], "block": [128, 1, 1]'
        self.add("cuda_runtime", "cudaLaunchKernel", self.host, self.host + 5, self.thread, link)
        self.add(category, name, start, start + length, stream, link)
        self.host += 5
        if stream == 7:
            self.stream = start + length
        return start + length

    def compute(self, name: str, length: float) -> None:
        with self.op(name):
            self.launch(f"void at::native::vectorized_elementwise_kernel<4, {name}>(int)", length)

    def backward(self) -> None:
        self.thread = 2
        reduced = 0.0
        for layer in range(1, LAYERS + 1):
            with self.op("autograd::engine::evaluate_function: MmBackward0"), self.op("MmBackward0"):
                self.compute("aten::mm", 200)
            with self.op("autograd::engine::evaluate_function: torch::autograd::AccumulateGrad"):
                with self.op("torch::autograd::AccumulateGrad"):
                    pass
                with self.op("torch::distributed::reducer::mul_out"):
                    self.compute("aten::mul", 5)
                if layer % LAYERS_IN_BUCKET == 0:
                    with self.op("c10d::allreduce_"):
                        reduced = self.launch("ncclDevKernel_AllReduce_Sum_f32_RING_LL", 900, stream=20)
        self.stream = max(self.stream, reduced)
        for _ in range(LAYERS):
            with self.op("torch.distributed.ddp.reducer::copy_bucket_to_grad"), self.op("aten::copy_"):
                self.launch("Memcpy DtoD (Device -> Device)", 4, "gpu_memcpy")
        self.thread = 1

    def train(self) -> None:
        with self.op("DistributedDataParallel.forward", "user_annotation"):
            for _ in range(LAYERS):
                self.compute("aten::linear", 100)
        self.backward()
        with self.op("Optimizer.step#SGD.step", "user_annotation"):
            self.compute("aten::_foreach_add_", 1000)


def write_trace(path: Path, size: int) -> None:
    step = Step()
    step.train()
    with path.open("w") as file:
        file.write('{\n  "schemaVersion": 1,\n  "distributedInfo": {"rank": 0, "world_size": 8},\n  "traceEvents": [\n')
        number = 0
        while file.tell() < size:
            start, first_id = 1e9 + number * step.stream, number * step.launches
            file.write("".join(text % (start + at, first_id + link) for text, at, link in step.events))
            number += 1
        file.write('  {"ph": "i", "name": "Record Window End"}\n  ]\n}\n')
