"""An agent, as kernels see it: its values, its record of experience, and four parts that can be swapped."""

from typing import Any, NamedTuple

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

    def sample(self, pair: int, rng: Rng) -> tuple[int, float]:
        """A next state and a reward, drawn from the model."""
        successor, reward = self.model.sample(pair, rng)
        if is_users(self.model) and not 0 <= successor < len(self.values.best):
            raise IndexError("the model's sample gave a next state that does not exist")
        return unsigned(successor), float(reward)

    def step_size(self, pair: int) -> float:
        return float(self.model.step_size(pair))
