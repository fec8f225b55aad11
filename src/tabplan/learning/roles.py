"""What each of an agent's four roles asks of a part. A method with a body here is the default for parts without it."""

from abc import abstractmethod
from typing import Any, NamedTuple, Protocol, runtime_checkable

from ..runtime.rng import Rng
from ..runtime.types import Floats, Indices
from .agent import Agent
from .loop import plan
from .values import Values


class Listener(Protocol):
    """The events that a search control, an update rule and a way of acting all hear."""

    def on_action(self, agent: Agent, pair: int) -> None:
        """An action was taken, and nothing has been learned from it yet. For the step before, it is the next action."""

    def on_episode_end(self, agent: Agent, terminated: bool) -> None:
        """The latest step was the last of its episode, which has `terminated` or else was cut."""


class SearchControl(Listener, Protocol):
    @abstractmethod
    def choose(self, agent: Agent, rng: Rng) -> int:
        """The next pair to update, or NONE."""

    def observed(self, agent: Agent, pair: int) -> None:
        """A real step has been learned from."""

    def updated(self, agent: Agent, pair: int) -> None:
        """A planning update has been made."""


class UpdateRule(Listener, Protocol):
    @abstractmethod
    def backup(self, agent: Agent, pair: int, rng: Rng) -> float:
        """The pair's new value, in planning."""

    def direct(self, agent: Agent, pair: int, successor: int, reward: float) -> float:
        """Its new value after a real step."""
        return float(agent.values.q[pair])

    def target(self, agent: Agent, pair: int) -> float:
        """What prioritized sweeping measures errors from."""
        return float(agent.model.expected(pair, agent.gamma, agent.values.best))

    def remember(self, agent: Agent, pair: int, state: int) -> None:
        """Let planning replay a pair that was just tried for the first time."""
        if agent.seen.replayable[state] < agent.values.first_pair[state + 1] - agent.values.first_pair[state]:
            agent.seen.add(pair, state, agent.values.first_pair[state])


class Acting(Listener, Protocol):
    @abstractmethod
    def act(self, agent: Agent, state: int, rng: Rng) -> int:
        """The pair to try."""

    def observed(self, agent: Agent, pair: int) -> None:
        """A real step has been learned from."""

    def planner(self, agent: Agent) -> Agent:
        """The agent that planning works on."""
        return agent

    def spend_planning(self, agent: Agent, rng: Rng, budget: int) -> int:
        """A way of acting that keeps a table of its own can spend the updates on that."""
        return plan(self.planner(agent), rng, budget)


class Model(Protocol):
    @abstractmethod
    def record(self, pair: int, successor: int, reward: float) -> None: ...

    @abstractmethod
    def sample(self, pair: int, rng: Rng) -> tuple[int, float]: ...

    def step_size(self, pair: int) -> float:
        """For sample updates that have no `alpha`."""
        return 0.1

    def fetch_ahead(self, pair: int) -> None:
        """The pair will be sampled soon."""

    def fetch_for_record(self, pair: int) -> None:
        """The pair may be the next to be recorded."""

    def is_full(self) -> bool:
        """Whether the next `record` may need more room, which a model that says so gives through `grown`."""
        return False


class DistributionModel(Model, Protocol):
    """Expected updates need `expected`, and prioritized sweeping all three."""

    @abstractmethod
    def expected(self, pair: int, gamma: float, values: Floats) -> float: ...

    @abstractmethod
    def first_predecessor(self, state: int) -> int:
        """A link to a pair that can lead to the state, or 0."""

    @abstractmethod
    def predecessor(self, link: int) -> tuple[int, float, int]:
        """The pair of a link, the probability that it leads to the state, and the next link or 0."""


class Outcomes(NamedTuple):
    """A row for each outcome, grouped by pair in rising order."""

    pair: Indices
    successor: Indices
    probability: Floats
    reward: Floats


@runtime_checkable
class ListableModel(Protocol):
    def outcomes_of(self, pairs: Indices) -> Outcomes:
        """For Python. The pairs are in rising order."""


@runtime_checkable
class ReportingRule(Protocol):
    """An update rule whose own table is not the one to report."""

    def reported_values(self) -> Values: ...


def can_list(model: Any) -> bool:
    return issubclass(type(model), ListableModel)  # far quicker than asking of the instance


ROLES: dict[str, type] = {"search": SearchControl, "update": UpdateRule, "acting": Acting, "model": Model}
