"""What the package does where PyTorch is not installed."""

import json
import subprocess
import sys

import pytest

import ddpsim


def without_torch(code, environment):
    command = [sys.executable, "-c", f"import sys; sys.modules['torch'] = None; import ddpsim; {code}"]
    return subprocess.run(command, env=environment, capture_output=True, text=True)


def test_import_needs_no_pytorch(environment):
    assert without_torch("print(ddpsim.save_job.__name__)", environment).stdout == "save_job\n"


def test_a_name_that_needs_pytorch_says_so(environment):
    last_line = without_torch("ddpsim.Recorder", environment).stderr.splitlines()[-1]
    assert last_line == "ModuleNotFoundError: ddpsim.Recorder needs the package 'torch', which is not installed"


def test_a_saved_job_has_one_tensor_a_line(tmp_path):
    job = {"name": "two", "gradients": [{"name": "a", "shape": [1, 2]}, {"name": "b"}]}
    ddpsim.save_job(job, tmp_path / "job.json")
    text = (tmp_path / "job.json").read_text()
    assert json.loads(text) == job
    assert '    {"name": "a", "shape": [1, 2]},' in text.splitlines()


def test_a_save_that_fails_leaves_nothing_behind(tmp_path):
    (tmp_path / "job.json").mkdir()
    with pytest.raises(IsADirectoryError):
        ddpsim.save_job({"name": "lost"}, tmp_path / "job.json")
    assert [path.name for path in tmp_path.iterdir()] == ["job.json"]
