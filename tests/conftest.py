"""With DDPSIM_SKIP_ONLY_FOR_GPU set, as in CI, a test that is skipped for want of software fails."""

import os

import pytest

BEYOND_INSTALLING = ("GPU", "CUDA", "not permitted")


def fail_if_needless(report):
    strict = os.environ.get("DDPSIM_SKIP_ONLY_FOR_GPU")
    if strict and report.skipped and not any(cause in report.longrepr[2] for cause in BEYOND_INSTALLING):
        report.outcome, report.longrepr = "failed", f"must not be skipped here: {report.longrepr[2]}"


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport():
    fail_if_needless((yield).get_result())


@pytest.hookimpl(hookwrapper=True)
def pytest_make_collect_report():
    fail_if_needless((yield).get_result())
