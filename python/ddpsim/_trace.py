"""Traces a few steps with torch.profiler, and writes the trace with a recording's own key in front."""

from __future__ import annotations

import gzip
import json
import os
import shutil
import tempfile
import warnings
from pathlib import Path
from typing import Any

import torch

from ddpsim._files import replacing


def require_no_profiler() -> None:
    if torch._C._autograd._profiler_enabled():
        raise RuntimeError("another profiler is running, and PyTorch allows only one; turn it off while recording")


class Trace:
    """Starts at once. Its first step only warms the profiler up, and is not in the file."""

    def __init__(self, device: torch.device, steps: int) -> None:
        require_no_profiler()
        wanted = {"CPU", device.type.upper()}
        self._profiler = torch.profiler.profile(
            activities=[activity for activity in torch.profiler.supported_activities() if activity.name in wanted],
            schedule=torch.profiler.schedule(wait=0, warmup=1, active=steps, repeat=1),
            record_shapes=True,
        )
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # PyTorch's advice on several cycles; there is one.
            self._profiler.start()
        self._running = True

    def next_step(self) -> None:
        self._profiler.step()

    def stop(self) -> None:
        if self._running:
            self._running = False
            self._profiler.stop()

    def write(self, path: Path, recording: dict[str, Any]) -> None:
        # The profiler's add_metadata_json rewrites backslashes, which would break a name with an escape in it.
        with tempfile.TemporaryDirectory(prefix="ddpsim-") as scratch:
            exported = Path(scratch, "trace.json")
            self._profiler.export_chrome_trace(str(exported))
            with exported.open("rb") as trace, replacing(path) as partial, gzip.open(partial, "wb", 6) as packed:
                trace.seek(-8, os.SEEK_END)
                if not trace.read().rstrip().endswith(b"}"):
                    raise OSError(f"the profiler's export was cut short; is {tempfile.gettempdir()} full?")
                trace.seek(0)
                after_brace = trace.read(64).partition(b"{")[2]
                packed.write(b'{"ddpsim": ' + json.dumps(recording).encode() + b"," + after_brace)
                shutil.copyfileobj(trace, packed)
