"""Planning and learning with tabular methods."""

import importlib
from typing import TYPE_CHECKING, Any

__version__ = "0.1.0"

# Names load on first use, so that `tabplan --help` does not wait for NumPy and Numba.
_HOMES = {
    "core.environment": ["Environment"],
    "core.errors": ["InputError"],
    "core.functions": ["ImplicitMDP"],
    "core.simulator": ["Simulator"],
    "decision": ["MCTS", "Controller", "Decision", "HeuristicSearch", "Rollout", "decide"],
    "core.jit": ["part"],
    "core.heap": ["Heap"],
    "core.mdp": ["MDP"],
    "core.policy": ["ActionValues", "Policy"],
    "core.space": ["Space"],
    "core.types": ["NONE"],
    "dyna.auto": ["Auto"],
    "dyna.checker": ["check_part"],
    "dyna.learner": ["Learner"],
    "dyna.presets": ["Dyna", "DynaQ", "DynaQPlus", "PrioritizedSweeping", "QLearning"],
    "dyna.run": ["Run", "learn"],
    "dyna.saving": ["load_agent"],
    "experiments": ["Comparison", "compare", "load_comparison"],
    "experiments.statistics": ["mean_interval", "median_interval"],
    "book": ["reproduce"],
    "report.animation": ["animate"],
    "offline": ["Fit", "fit"],
    "problems": ["load"],
    "problems.mazes": ["maze"],
    "problems.transitions": ["read_policy"],
    "solvers": ["Evaluation", "Solution", "UndefinedValueError", "evaluate", "solve"],
}
_HOME_OF = {name: home for home, names in _HOMES.items() for name in names}
__all__ = sorted(_HOME_OF)


def __getattr__(name: str) -> Any:
    if name not in _HOME_OF:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    globals()[name] = getattr(importlib.import_module(f".{_HOME_OF[name]}", __name__), name)
    return globals()[name]


def __dir__() -> list[str]:
    return __all__
