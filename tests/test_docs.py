"""Every example in the manual runs, and the reference misses nothing."""

import contextlib
import io
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
from helpers import ROOT

import tabplan as tp

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_a_page(page, cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    text, names = page.read_text("utf-8"), {"__name__": "page"}
    for language, block in re.findall(r"^```(\w+)\n(.*?)^```", text, re.DOTALL | re.MULTILINE):
        if language == "python":
            with contextlib.redirect_stdout(printed := io.StringIO()):
                exec(compile(block, page.name, "exec"), names)
        elif language == "text" and page.name == "models.md":
            assert block == printed.getvalue()
        elif language == "sh":
            for line in re.findall(r"^tabplan (.*)", block, re.MULTILINE):
                assert cli(*shlex.split(line, comments=True))
        elif file := re.match(r"# (\S+)\n", block):
            Path(file[1]).write_text(block[file.end() :])
    for link in re.findall(r"\]\(([^)#]+)", text):
        assert (page.parent / link).exists()


@pytest.mark.parametrize("example", sorted((ROOT / "examples").glob("*.py")), ids=lambda path: path.name)
def test_an_example(example):
    assert len(example.read_text("utf-8").splitlines()) < 100
    subprocess.run([sys.executable, example], check=True, timeout=600)


def test_every_public_name_is_in_the_reference():
    reference = (ROOT / "docs" / "reference.md").read_text("utf-8")
    assert [name for name in tp.__all__ if not re.search(rf"`{name}\b", reference)] == []
    assert all(getattr(tp, name).__doc__ for name in tp.__all__)
