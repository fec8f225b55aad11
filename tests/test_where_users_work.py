"""Notebooks, pipes, spreadsheets and pictures; and that all we import is declared."""

import ast
import base64
import os
import re
import subprocess
import sys
import tomllib
from importlib.metadata import packages_distributions

import numpy as np
from helpers import ROOT, case, from_dict
from jupyter_client.manager import run_kernel

import tabplan as tp


def test_a_plot_shows_in_a_fresh_kernel():
    def pictures(cell):
        messages = []
        reply = kernel.execute_interactive(cell, timeout=300, output_hook=messages.append)
        assert reply["content"]["status"] == "ok", reply["content"]
        shown = [message["content"].get("data", {}) for message in messages]
        return [base64.b64decode(data["image/png"])[1:4] for data in shown if "image/png" in data]

    with run_kernel() as kernel:
        assert pictures("import tabplan as tp; tp.solve('dyna-maze').plot()") == [b"PNG"]
        pictures("import matplotlib.pyplot as plt; plt.plot([1, 2]);")
        assert pictures("tp.solve('forest').plot()") == [b"PNG"]


def test_a_pipe_keeps_its_arrows_under_a_windows_code_page():
    command = [sys.executable, "-m", "tabplan", "solve", "dyna-maze"]
    assert "→" in subprocess.check_output(command, env=os.environ | {"PYTHONIOENCODING": "cp1252"}).decode("utf-8")


def test_csv_has_the_mark_that_excel_needs_for_accents(tmp_path):
    for label, beginning in ("Zürich", b"\xef\xbb\xbfstate,"), ("Bern", b"state,"):
        tp.solve(from_dict({label: {"go": [(1, label, 1)]}}, 0.5)).save(tmp_path)
        assert (tmp_path / "policy.csv").read_bytes().startswith(beginning)
        assert tp.read_policy(tmp_path / "policy.csv") == {label: "go"}


def test_what_is_infinite_stays_in_the_picture():
    comparison = tp.compare(case("no-way-out"), "dyna-q", runs=2, steps=50, workers=1)
    figure = comparison.plot()
    assert "dyna-q (▼ \u2212∞)" in [text.get_text() for text in figure.legends[0].texts]
    assert any(line.get_marker() == "v" and np.isfinite(line.get_ydata()).all() for line in figure.axes[0].lines)
    assert "\u2212∞" in [text.get_text() for text in tp.solve(case("dead-end")).plot().axes[0].texts]
    assert any(line.get_marker() == "^" for line in tp.solve("forest", gamma=1).plot().axes[0].lines)


def test_all_that_is_imported_is_declared():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
    extras = project["optional-dependencies"]
    needs = [
        need.replace("_", "-")
        for need in project["dependencies"] + extras["cluster"] + extras["spiel"] + extras["frames"]
    ]
    declared, imported = {re.match(r"[\w-]+", need)[0] for need in needs}, set()
    for file in (ROOT / "src").rglob("*.py"):
        for node in ast.walk(ast.parse(file.read_text("utf-8"))):
            if isinstance(node, ast.Import) or (isinstance(node, ast.ImportFrom) and node.level == 0):
                names = [node.module] if isinstance(node, ast.ImportFrom) else [alias.name for alias in node.names]
                imported |= {name.partition(".")[0] for name in names}
    owners = {"pyspiel": ["open_spiel"]} | dict(packages_distributions())  # it cannot be installed everywhere
    used = {owners[name][0].lower().replace("_", "-") for name in imported - sys.stdlib_module_names - {"tabplan"}}
    assert used == declared
