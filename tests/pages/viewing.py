"""Runs ddpsim, and opens the page that it writes."""

import json
import os
import subprocess
from pathlib import Path

BINARY = Path(os.environ.get("DDPSIM", Path(__file__).resolve().parents[2] / "build/ddpsim")).resolve()
WIDE = {"width": 1100, "height": 900}
PHONE = {"width": 375, "height": 700}

HOSTILE = "</title></svg><script>window.hit=1</script><img src=x onerror='window.hit=1'>\"&amp;\x1b[31m"
AS_SHOWN = HOSTILE.replace("\x1b", "\ufffd")


def ddpsim(*words):
    done = subprocess.run([BINARY, *map(str, words)], capture_output=True, text=True, timeout=60)
    assert done.returncode == 0, done.stderr
    return done.stdout


def write_job(folder, names, **more):
    """A job whose gradients, of 25 MiB each, are ready every 2 ms."""
    gradients = [{"name": name, "bytes": 25 * 2**20, "ready_ms": 2 * (i + 1)} for i, name in enumerate(names)]
    job = {"format": "ddpsim-job", "version": 1, "forward_ms": 0, "optimizer_ms": 0, "gradients": gradients, **more}
    (folder / "job.json").write_text(json.dumps(job))
    return folder / "job.json"


class Viewer:
    """On leaving, requires that no page raised an error, logged anything, or asked for another file."""

    def __init__(self, tab, folder):
        self.tab = tab
        self.file = folder / "page.html"
        self.printed = ""
        self._incidents = []
        self._listeners = {
            "pageerror": lambda error: self._incidents.append(str(error)),
            "console": lambda message: self._incidents.append(message.text),
            "request": lambda request: request.url == self.file.as_uri() or self._incidents.append(request.url),
        }

    def __enter__(self):
        self.tab.set_viewport_size(WIDE)
        self.tab.emulate_media(color_scheme="light")
        for event, listener in self._listeners.items():
            self.tab.on(event, listener)
        return self

    def __exit__(self, *_):
        for event, listener in self._listeners.items():
            self.tab.remove_listener(event, listener)
        assert self._incidents == []

    def open(self, *words):
        self.printed = ddpsim(*words, "--html", self.file)
        self.tab.goto(self.file.as_uri())

    def texts(self, selector):
        return [text.strip() for text in self.tab.locator(selector).all_text_contents()]

    def boxes(self, selector):
        return self.tab.locator(selector).evaluate_all("all => all.map(each => each.getBoundingClientRect().toJSON())")

    def hover(self, selector):
        """The tooltip's lines."""
        self.tab.locator(selector).hover(force=True)
        return self.tab.locator("#tooltip").inner_text().splitlines()
