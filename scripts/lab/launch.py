"""Runs one program as a rank on each of the lab's hosts."""

from __future__ import annotations

import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from namespaces import INTERFACE, Host

HERE = Path(__file__).absolute().parent
TIMEOUT_SECONDS = 600


def run_on(hosts: Sequence[Host], command: Sequence[str], log: Path) -> None:
    """Sets the variables that torchrun would. Output is appended to `log`. One rank's failure ends all."""
    shared = {
        "WORLD_SIZE": str(len(hosts)),
        "LOCAL_WORLD_SIZE": "1",
        "LOCAL_RANK": "0",
        "MASTER_ADDR": hosts[0].address,
        "MASTER_PORT": "29500",
        "GLOO_SOCKET_IFNAME": INTERFACE,
        "OMP_NUM_THREADS": "1",
        "PYTHONPATH": str(HERE.parents[1] / "python"),
    }
    with log.open("a") as output, ExitStack() as cleanup:
        processes = []
        for rank, host in enumerate(hosts):
            environment = {**os.environ, **shared, "RANK": str(rank)}
            process = subprocess.Popen(host.command(command), env=environment, stdout=output, stderr=output)
            processes.append(cleanup.enter_context(process))
            cleanup.callback(process.kill)
        deadline = time.monotonic() + TIMEOUT_SECONDS
        while (statuses := {process.poll() for process in processes}) != {0}:
            if statuses - {0, None} or time.monotonic() > deadline:
                raise RuntimeError(f"a rank failed or hung; see {log}")
            time.sleep(0.25)


def run_workers(hosts: Sequence[Host], log: Path, **task: Any) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        run_on(hosts, [sys.executable, str(HERE / "worker.py"), json.dumps({**task, "store": f"{scratch}/store"})], log)
