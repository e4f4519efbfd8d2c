"""Every example in the README and the docs runs, page by page, beside a copy of the demo's drawings and photos."""

import os
import re
import subprocess
import sysconfig
from pathlib import Path

import pytest

from toonfit.pipeline.demo import copy_samples

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
BLOCK = re.compile(r"^```([^\n]*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)


def examples_in(page):
    """A block that needs outside data or never ends is fenced as `sh no-run` or `python no-run`."""
    return [(kind, code) for kind, code in BLOCK.findall(page.read_text("utf-8")) if kind in ("sh", "python")]


@pytest.mark.parametrize("page", list(filter(examples_in, PAGES)), ids=lambda page: page.name)
def test_examples_run(page, tmp_path, monkeypatch):
    copy_samples(tmp_path)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", sysconfig.get_path("scripts"), prepend=os.pathsep)
    variables = {}
    for kind, code in examples_in(page):
        if kind == "python":
            exec(compile(code, f"an example in {page.name}", "exec"), variables)
        else:
            done = subprocess.run(["bash", "-eo", "pipefail", "-c", code], capture_output=True, text=True)
            assert done.returncode == 0, f"{code}\n{done.stderr}"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:)([^)#]+)[^)]*\)", BLOCK.sub("", page.read_text("utf-8")))
    assert [target for target in targets if not (page.parent / target).exists()] == []
