"""Every figure in docs/performance.md: `python tasks.py bench`, or `python tasks.py bench dyna solvers`."""

import importlib
import platform
import sys
from importlib.metadata import version

import tabplan as tp
from tabplan.runtime.threads import cores

SECTIONS = [
    "dyna",
    "dyna_shapes",
    "solvers",
    "shapes",
    "operations",
    "events",
    "regret",
    "decisions",
    "experiments",
    "agents",
    "step_cost",
    "baselines",
    "stepping",
    "environments",
    "logs",
    "calls",
    "commands",
    "first_runs",
]

if __name__ == "__main__":
    packages = ["tabplan", "numba", "numpy", "scipy", "gymnasium", "quantecon", "stormpy", "open_spiel", "duckdb"]
    print(f"{platform.machine()}, {cores()} cores, Python {platform.python_version()}")
    print(", ".join(f"{name} {version(name)}" for name in packages))
    for section in sys.argv[1:] or SECTIONS:
        print(f"\n## {section}\n", flush=True)
        with tp.jit("always"):  # it does not reach the new processes that first runs are timed in
            importlib.import_module(f"bench_{section}").main()
