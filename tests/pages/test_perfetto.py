"""The file of --perfetto, as Perfetto reads it."""

import json

import pytest

from trace_processor import TraceProcessor
from viewing import AS_SHOWN, HOSTILE, ddpsim, write_job

MS = 1_000_000
FAULTS = "select name from stats where severity in ('error', 'data_loss') and value > 0"


@pytest.fixture(scope="module")
def processor(browser):
    return TraceProcessor(browser)


@pytest.fixture
def load(processor, tmp_path):
    def simulate(*words):
        file = tmp_path / "step.json"
        ddpsim("simulate", *words, "--perfetto", file)
        processor.load(file)
        assert processor.rows(FAULTS) == []
        return file

    return simulate


def test_queued_reductions_and_the_tail_are_slices_at_their_times(processor, load):
    load("--ready-ms", "2,4,6,8", "--reduce-ms", 3)
    slices = processor.rows(f"select name, ts / {MS} as start, dur / {MS} as length from slice order by name")
    assert [each for each in slices if each[0].startswith("bucket")] == [
        (f"bucket {i}", 2 + 3 * i, 3) for i in range(4)
    ]
    assert {("step", 0, 14), ("backward", 0, 8), ("exposed tail", 8, 6)} <= set(slices)
    queue = processor.rows(f"select ts / {MS} as at, value from counter order by ts")
    assert queue == [(0, 0), (2, 0), (4, 1), (5, 0), (6, 1), (8, 1), (11, 0)]


def test_a_bucket_lists_its_tensors_whatever_their_names(processor, load, tmp_path):
    load(write_job(tmp_path, [HOSTILE, "b"]), "--ranks", 2, "--reduce-ms", 1, "--bucket-cap-mb", 50)
    query = "select string_value from slice join args using (arg_set_id) where flat_key = 'args.tensors' order by key"
    assert processor.rows(query) == [(AS_SHOWN,), ("b",)]


def test_no_event_of_unlike_ranks_is_dropped_or_overlaps_another(processor, load):
    file = load(
        "resnet50", "--cluster", "a100-ib", "--ranks", 64, "--jitter", "10%", "--straggler", "5:2x", "--steps", 9
    )
    written = sum(event["ph"] == "X" for event in json.loads(file.read_text())["traceEvents"])
    assert processor.rows("select count(*) as slices, max(depth) as depth from slice") == [(written, 0)]
    assert ("rank 5",) in processor.rows("select name from process")
