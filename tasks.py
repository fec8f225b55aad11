"""Set up .venv, and run a task in it: python tasks.py demo | test | lint | bench [ARGUMENT ...]"""

import argparse
import hashlib
import os
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent

# For each task: the extra that it needs, and its commands.
TASKS = {
    "demo": (
        None,
        [
            "tabplan learn dyna-maze --agent dyna-q --planning-steps 50 --episodes 50 --out out/maze",
            "tabplan learn gym:FrozenLake-v1 --steps 30000 --out out/lake",
        ],
    ),
    "test": ("test", ["pytest -q -n 2"]),
    "lint": ("dev", ["ruff check .", "ruff format --check .", "mypy", "lint-imports"]),
    "bench": ("bench", ["python benchmarks/run.py"]),
}


def prepare(folder, extra, pins):
    """Make the environment if need be, install into it if the project has changed, and return its Python."""
    python = folder / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
    if not python.with_stem("pip").exists():  # pip comes last, so a half-made one is finished
        venv.create(folder, with_pip=True)
    wanted = hashlib.sha256((ROOT / "pyproject.toml").read_bytes() + repr((ROOT, pins)).encode()).hexdigest()
    stamp = folder / f".installed-{extra or 'base'}"
    if not stamp.exists() or stamp.read_text() != wanted:
        print(f"Installing into {folder}. This takes a minute or two.", flush=True)
        run(python, "-m", "pip", "install", "-q", "-e", f".[{extra}]" if extra else ".", *pins)
        stamp.write_text(wanted)
    return python


def lowest_versions():
    """Each library that users get, pinned to its lower bound."""
    import tomllib

    project = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
    needs = project["dependencies"] + project["optional-dependencies"]["cluster"]
    return [need.replace(">=", "==") for need in needs]


def run(*command):
    if status := subprocess.run(command, cwd=ROOT).returncode:
        sys.exit(status)


def main():
    if sys.version_info < (3, 11):  # noqa: UP036
        sys.exit(f"tabplan needs Python 3.11 or later, and this is {sys.version.split()[0]}.")
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--venv", type=Path, default=ROOT / ".venv", help="the folder of the environment")
    parser.add_argument("--lowest", action="store_true", help="install the lowest version allowed of each library")
    parser.add_argument("task", choices=TASKS)
    parser.add_argument("arguments", nargs=argparse.REMAINDER, help="passed on to the task's commands")
    options = parser.parse_args()
    extra, commands = TASKS[options.task]
    python = prepare(options.venv.resolve(), extra, lowest_versions() if options.lowest else [])
    for command in commands:
        program, *arguments = command.split()
        run(python.with_stem(program), *arguments, *options.arguments)
        print(flush=True)


if __name__ == "__main__":
    main()
