"""What the benchmarks share. Every ratio is between two things timed in the same run."""

import functools
import subprocess
import sys
import tempfile
import time
from pathlib import Path

HERE = Path(__file__).parent
_scratch = tempfile.TemporaryDirectory()
SCRATCH = Path(_scratch.name)


def best_of(work, repeats=3):
    """The least seconds that `work` took, and its last result."""
    seconds = []
    for _ in range(repeats):
        began = time.perf_counter()
        result = work()
        seconds.append(time.perf_counter() - began)
    return min(seconds), result


@functools.cache
def _baseline_program():
    subprocess.run(["g++", "-O3", "-march=native", "-o", SCRATCH / "dyna", HERE / "dyna.cpp"], check=True)
    return SCRATCH / "dyna"


def baseline_rate(maze="6x9", slip=0.0):
    """Updates a second of dyna.cpp."""
    command = [_baseline_program(), HERE / f"maze-{maze}.txt", "500000", str(slip)]
    return max(float(subprocess.check_output(command).split()[0]) for _ in range(3))


def in_fresh_process(code, **options):
    """Seconds, peak megabytes, and what was printed."""
    peak = "print(next(line.split()[1] for line in open('/proc/self/status') if 'VmHWM' in line))"
    began = time.perf_counter()
    *printed, kilobytes = subprocess.check_output(
        [sys.executable, "-c", f"{code}\n{peak}"], text=True, **options
    ).splitlines()
    return time.perf_counter() - began, int(kilobytes) / 1024, printed


def command(*arguments, **options):
    """As `in_fresh_process`, for the command line."""
    code = f"import sys; from tabplan.cli import run; sys.argv[1:] = {list(map(str, arguments))}\n"
    return in_fresh_process(f"{code}try: run()\nexcept SystemExit as exit: assert exit.code in (0, 1)", **options)


def row(*cells):
    print(
        "| " + " | ".join(f"{cell:.3g}" if isinstance(cell, float) else str(cell) for cell in cells) + " |", flush=True
    )


def header(*titles):
    print()
    row(*titles)
    print("|---" * len(titles) + "|")
