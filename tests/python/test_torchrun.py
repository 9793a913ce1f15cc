"""The example script and ddpsim.measure, started as a user starts them."""

import csv
import socket
import subprocess
import sys
from pathlib import Path

import pytest

pytest.importorskip("torch", reason="PyTorch is not installed")

from ddpsim import measure


def torchrun(environment, *arguments):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    launcher = ["-m", "torch.distributed.run", "--nproc-per-node=2", "--master-addr=127.0.0.1", f"--master-port={port}"]
    command = [sys.executable, *launcher, *arguments]
    result = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=300)
    assert result.returncode == 0, result.stderr


def test_the_examples_recording_is_a_job_and_a_measured_run(binary, environment, tmp_path):
    torchrun(environment, Path(__file__).parents[2] / "examples/train.py", tmp_path)
    head, layer = 4 * (512 * 10 + 10), 4 * (512 * 512 + 512)
    assert binary.buckets(tmp_path) == [head + layer, 7 * layer]
    assert [row["kind"] for row in binary("compare", tmp_path, "--measured", tmp_path)["rows"]] == ["replay"]


def test_fit_reads_the_table_that_measure_writes(binary, environment, tmp_path):
    table = tmp_path / "all_reduce.csv"
    sizes = ["--min-size", "1MiB", "--max-size", "12MB"]
    torchrun(environment, "-m", "ddpsim.measure", "-o", table, "--device", "cpu", *sizes)
    rows = list(csv.DictReader(table.read_text().splitlines()))
    assert [int(row["bytes"]) for row in rows] == [2**20, 2**21, 2**22, 2**23, 12_000_000]
    fitted = binary("fit", table)
    assert fitted["backend"] == "gloo"
    [curve] = fitted["curves"]
    assert (curve["ranks"], curve["nodes"]) == (2, 1)
    assert [point["time_us"] for point in curve["points"]] == pytest.approx([float(row["time_us"]) for row in rows])


@pytest.mark.parametrize(
    ("ranks", "arguments", "message"),
    [
        (1, [], "one rank sends nothing; start at least two: torchrun --nproc-per-node 2 -m ddpsim.measure"),
        (2, ["--max-size", "1 furlong"], "'1 furlong' is not a size of 4 bytes or more; write it like 64MiB or 1GB"),
        (2, ["--min-size", "1GB"], "--min-size must be below --max-size"),
        (2, ["--device", "abacus"], "PyTorch knows no device 'abacus'; pass --device cpu, cuda or xpu"),
        (2, ["--backend", "post"], "PyTorch knows no back end 'post'; pass --backend gloo, or nccl for GPUs"),
    ],
)
def test_measure_refuses_bad_input_before_it_connects(monkeypatch, capsys, ranks, arguments, message):
    monkeypatch.setenv("WORLD_SIZE", str(ranks))
    with pytest.raises(SystemExit, match="2"):
        measure.main(arguments)
    assert capsys.readouterr().err.endswith(message + "\n")


def status_of_measuring_into(path):
    with pytest.raises(SystemExit) as stop:
        measure.run(measure.parse_options(["-o", str(path)]), measure.choose_device("cpu", None))
    return stop.value.code


def test_every_rank_stops_before_measuring_if_the_table_cannot_be_written(two_ranks, tmp_path):
    assert two_ranks(status_of_measuring_into, tmp_path / "missing/table.csv") == 2
