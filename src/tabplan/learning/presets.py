"""The book's algorithms, as presets of Dyna's settings."""

from dataclasses import dataclass
from typing import Any

from .dyna import Dyna


@dataclass(frozen=True, kw_only=True, repr=False)
class ModelFree(Dyna):
    """Dyna with no planning."""

    planning_steps: int = 0

    def kept_in_grids(self) -> list[str]:
        return ["planning_steps", *super().kept_in_grids()]


@dataclass(frozen=True, kw_only=True, repr=False)
class QLearning(ModelFree):
    """Q-learning. With `trace` it is Watkins's Q(lambda), and with `n_steps` tree backup."""


@dataclass(frozen=True, kw_only=True, repr=False)
class Sarsa(ModelFree):
    """SARSA, which learns the values of the policy that it follows. It takes `n_steps` or `trace`."""

    update: Any = "sarsa"


@dataclass(frozen=True, kw_only=True, repr=False)
class ExpectedSarsa(ModelFree):
    """Expected SARSA: SARSA with the mean over the next action. It takes `n_steps` or `trace`."""

    update: Any = "expected-sarsa"


@dataclass(frozen=True, kw_only=True, repr=False)
class DoubleQ(ModelFree):
    """Double Q-learning, whose two tables take away the bias of a maximum."""

    update: Any = "double"


@dataclass(frozen=True, kw_only=True, repr=False)
class MonteCarlo(ModelFree):
    """On-policy first-visit Monte Carlo control. Without `alpha`, a value is the mean of its returns."""

    update: Any = "monte-carlo"


@dataclass(frozen=True, kw_only=True, repr=False)
class DynaQ(Dyna):
    """Dyna-Q: Q-learning, and replays of remembered pairs. The book's is `model="last", alpha=0.1`."""


@dataclass(frozen=True, kw_only=True, repr=False)
class DynaQPlus(Dyna):
    """Dyna-Q+: Dyna-Q with a bonus for pairs that have not been tried for long."""

    kappa: float = 1e-3


@dataclass(frozen=True, kw_only=True, repr=False)
class PrioritizedSweeping(Dyna):
    """Prioritized sweeping: work backwards from the values that have changed most."""

    search: Any = "prioritized"
    update: Any = "expected"
