"""An agent, as kernels see it: its values, its record of experience, and four parts that can be swapped."""

from typing import Any, NamedTuple

from ..mdp.backup import sample_backup
from ..runtime.marks import part
from ..runtime.primitives import is_users, unsigned
from ..runtime.rng import Rng
from .experience import Experience
from .values import Values


@part
class Agent(NamedTuple):
    """What every part's methods are handed. `roles.py` has the methods of each role."""

    gamma: float
    end: int  # the state that stands for the end of an episode
    values: Values
    seen: Experience
    model: Any
    search: Any
    update: Any
    acting: Any
    tracker: Any  # a `Tracker`

    def sample(self, pair: int, rng: Rng) -> tuple[int, float]:
        """A next state and a reward, drawn from the model."""
        successor, reward = self.model.sample(pair, rng)
        if is_users(self.model) and not 0 <= successor < len(self.values.best):
            raise IndexError("the model's sample gave a next state that does not exist")
        self.tracker.sampled(successor, reward)
        return unsigned(successor), float(reward)

    def moved(self, table: int, old: float, step_size: float, reward: float, next_value: float) -> float:
        """The sample backup, where a recording can see it. `table` is 1 for a second table of values."""
        self.tracker.aimed(table, old, reward + self.gamma * next_value, step_size)
        return sample_backup(old, step_size, reward, self.gamma, next_value)

    def visits_to(self, state: int) -> int:
        visits = 0
        for pair in range(self.values.first_pair[state], self.values.first_pair[state + 1]):
            visits += self.seen.visits[pair]
        return visits

    def step_size(self, pair: int) -> float:
        return float(self.model.step_size(pair))
