"""What only a real process shows: terminals, pipes, a full disk, and limits under a cap on memory and time."""

import gzip
import json
import os
import pty
import resource
import signal
import subprocess

import pytest

from runs import DDPSIM, ROOT

RECORDING = ROOT / "tests/released/recording"


def on_terminal(**variables):
    ours, theirs = pty.openpty()
    subprocess.run([DDPSIM, "simulate", "four-buckets"], stdout=theirs, env={"TERM": "xterm", **variables}, check=True)
    shown = os.read(ours, 4096)
    os.close(ours)
    os.close(theirs)
    return shown


def test_colour_appears_only_on_a_terminal_and_without_no_color():
    assert b"\x1b[" in on_terminal()
    assert b"\x1b[" not in on_terminal(NO_COLOR="1")
    assert b"\x1b[" not in subprocess.check_output([DDPSIM, "simulate", "four-buckets"])


def test_a_full_disk_is_the_machines_failure():
    full = subprocess.run(f"'{DDPSIM}' simulate four-buckets > /dev/full", shell=True, capture_output=True, text=True)
    assert full.returncode == 3
    assert full.stderr == "ddpsim: cannot write to standard output (No space left on device)\n"


def test_a_write_that_fails_leaves_the_earlier_file(tmp_path):
    (job := tmp_path / "job.json").write_text("earlier")
    done = subprocess.run(
        [DDPSIM, "import", RECORDING, "-o", job],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000)),
        capture_output=True,
    )
    assert done.returncode == 3
    assert [(file.name, file.read_text()) for file in tmp_path.iterdir()] == [("job.json", "earlier")]


def test_a_closed_pipe_ends_it_quietly_with_its_file_whole(tmp_path):
    reading, writing = os.pipe()
    os.close(reading)
    job = tmp_path / "job.json"
    done = subprocess.run([DDPSIM, "import", RECORDING, "-o", job], stdout=writing, stderr=subprocess.PIPE)
    os.close(writing)
    assert (done.returncode, done.stderr) == (-signal.SIGPIPE, b"")
    assert json.loads(job.read_text())["format"] == "ddpsim-job"


def test_ctrl_c_leaves_the_earlier_file(tmp_path):
    (job := tmp_path / "job.json").write_text("earlier")
    os.mkfifo(trace := tmp_path / "trace")
    process = subprocess.Popen(
        [DDPSIM, "import", trace, "-o", job], preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)
    )
    with trace.open("w"):
        process.send_signal(signal.SIGINT)
        assert process.wait(60) == -signal.SIGINT
    assert sorted(file.name for file in tmp_path.iterdir()) == ["job.json", "trace"]
    assert job.read_text() == "earlier"


def refusal(*arguments):
    def cap():
        resource.setrlimit(resource.RLIMIT_DATA, (1500 << 20, 1500 << 20))
        resource.setrlimit(resource.RLIMIT_CPU, (30, 30))

    variables = {"DDPSIM_THREADS": "2"}
    done = subprocess.run([DDPSIM, *arguments], preexec_fn=cap, env=variables, capture_output=True, text=True)
    assert done.returncode == 2, done.stderr
    return done.stderr


JOB = b'{"format": "ddpsim-job", "version": 1, "gradients": ['
GRADIENT = b'{"bytes": 4, "ready_ms": 1},'


@pytest.mark.parametrize(
    ("head", "piece", "times", "tail", "cause"),
    [
        (JOB, b" " * (1 << 20), 2000, b"", "limit of 256 MiB"),
        (JOB, b"0," * (1 << 20), 100, b"0]}", "limit of"),
        (JOB, b"[" * 1000, 1000, b"", "limit of 64 levels"),
        (JOB, GRADIENT * 1000, 201, b"]}", "limit of 200000"),
        (JOB, b'{"bytes": 17592186044416, "ready_ms": 1},', 3, b"]}", "limit of 16.0 TiB"),
        (b'{"traceEvents": [{"name": "', b"x" * (1 << 20), 2000, b"", "limit of 64.0 MiB"),
    ],
    ids=["size", "values", "nesting", "tensors", "bytes", "event"],
)
def test_a_file_past_a_limit_is_refused(tmp_path, head, piece, times, tail, cause):
    (file := tmp_path / "big.gz").write_bytes(gzip.compress(head) + gzip.compress(piece) * times + gzip.compress(tail))
    assert cause in refusal("simulate", file)


def test_a_trace_of_too_many_threads_is_refused(tmp_path):
    event = {"ph": "X", "cat": "cpu_op", "name": "aten::mm", "pid": 1, "ts": 1, "dur": 1}
    (file := tmp_path / "trace.json").write_text(json.dumps([event | {"tid": tid} for tid in range(100_001)]))
    assert "100000 threads" in refusal("import", file)


@pytest.mark.parametrize(
    ("piece", "times", "cause"), [(",1", 20_000, "limit of 16384"), ("\n2,8,1", 4_000_000, "limit of 10000000")]
)
def test_a_table_past_a_limit_is_refused(tmp_path, piece, times, cause):
    (file := tmp_path / "table.csv").write_text("ranks,bytes,time_us\n2,8,1" + piece * times)
    assert cause in refusal("fit", file)


def test_tune_refuses_more_tensors_than_it_can_search(tmp_path):
    (file := tmp_path / "job.json").write_bytes(JOB + GRADIENT * 20_001 + b"]}")
    assert "limit of 20000 tensors" in refusal("tune", file, "--ranks", "2", "--reduce-ms", "1")


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("simulate gpt2 --reduce-ms 1 --ranks 2000000", "from 1 to 1048576"),
        ("simulate gpt2 --reduce-ms 1 --ranks 8 --steps 10001", "from 1 to 10000"),
        ("simulate gpt2 --reduce-ms 1 --ranks 1000000 --jitter 1% --steps 10000", "limit on a simulation's size"),
        ("sweep gpt2 --reduce-ms 1 --ranks 1:1000:1 --bucket-cap-mb 1:1000:1", "limit of 100000 points"),
        ("simulate gpt2 --ranks 1000000 --hop-latency 80000s --link-bandwidth 1Mbit/s", "50 years"),
    ],
)
def test_settings_past_a_limit_are_refused(command, cause):
    assert cause in refusal(*command.split())
