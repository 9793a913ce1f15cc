"""Files are written whole or not at all."""

from __future__ import annotations

import json
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yields a hidden path beside `path`, which takes its place if the block ends without an error."""
    partial = path.with_name(f".{path.name}.{os.getpid()}.partial")
    try:
        yield partial
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def save_job(job: Mapping[str, Any], path: str | os.PathLike[str]) -> None:
    """Writes a job file with one tensor a line, so that two jobs diff well."""

    def text_of(value: Any) -> str:
        if isinstance(value, list) and value:
            return "[\n" + ",\n".join(f"    {json.dumps(item)}" for item in value) + "\n  ]"
        return json.dumps(value)

    members = ",\n".join(f"  {json.dumps(key)}: {text_of(value)}" for key, value in job.items())
    with replacing(Path(path)) as partial:
        partial.write_text("{\n" + members + "\n}\n", encoding="utf-8")
