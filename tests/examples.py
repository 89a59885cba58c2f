"""Runs the Python examples on a page of the manual."""

import os
import re
from pathlib import Path

EXAMPLE = re.compile(r"(<!-- needs-data -->\n)?```python\n(.*?)```", re.DOTALL)


def run_examples(page, folder, monkeypatch):
    """Those that read a real log run only if GEMCORE_DATA names the folder of data files."""
    data = os.environ.get("GEMCORE_DATA")
    for file in Path(data).resolve().iterdir() if data else ():
        (folder / file.name).symlink_to(file)
    monkeypatch.chdir(folder)
    namespace = {"__name__": "example"}
    for needs_data, code in EXAMPLE.findall(page.read_text(encoding="utf-8")):
        if data or not needs_data:
            exec(compile(code, page.name, "exec"), namespace)
