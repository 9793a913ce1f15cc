import os
import shutil

import pytest

from viewing import BINARY, Viewer


@pytest.fixture(scope="session")
def browser():
    playwright = pytest.importorskip("playwright.sync_api", reason="pages are tested with Playwright: pip install it")
    chromium = os.environ.get("CHROMIUM") or shutil.which("chromium") or shutil.which("chromium-browser")
    if not chromium:
        pytest.skip("Chromium is not installed; install it, or name it in CHROMIUM")
    with playwright.sync_playwright() as started:
        yield started.chromium.launch(executable_path=chromium)


@pytest.fixture(scope="session")
def tab(browser):
    return browser.new_page()


@pytest.fixture
def viewer(tab, tmp_path):
    assert BINARY.exists(), f"{BINARY} is not built; build it, or name another in DDPSIM"
    with Viewer(tab, tmp_path) as opened:
        yield opened
