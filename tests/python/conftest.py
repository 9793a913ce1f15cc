"""Fixtures: the ddpsim binary, named by the environment variable DDPSIM, and one two-rank process group."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]

# Set before PyTorch loads, and inherited by every rank. On a busy machine, threads that spin slow tests tenfold.
os.environ.update(OMP_NUM_THREADS="1", GLOO_SOCKET_IFNAME="lo", HF_HUB_OFFLINE="1")


class Binary:
    def __init__(self, path):
        self.path = path

    def run(self, *arguments):
        return subprocess.run([self.path, *map(str, arguments)], capture_output=True, text=True, timeout=120)

    def __call__(self, *arguments):
        """The command's JSON."""
        result = self.run(*arguments, "--json")
        assert result.returncode == 0, result.stderr
        return json.loads(result.stdout)

    def buckets(self, *arguments):
        return [bucket["bytes"] for bucket in self("simulate", *arguments)["buckets"]]


@pytest.fixture(scope="session")
def binary():
    wanted = os.environ.get("DDPSIM", str(ROOT / "build/ddpsim"))
    if not (path := shutil.which(wanted)):
        pytest.fail(f"there is no program {wanted}; build it, or name it in DDPSIM", pytrace=False)
    return Binary(Path(path).absolute())


@pytest.fixture(scope="session")
def two_ranks(tmp_path_factory):
    from ranks import Ranks

    ranks = Ranks(2, tmp_path_factory)
    yield ranks
    ranks.stop()


@pytest.fixture
def environment():
    """For a Python subprocess that imports the package."""
    return {**os.environ, "PYTHONPATH": str(ROOT / "python")}
