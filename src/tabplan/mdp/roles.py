"""What a result can stand for, where a policy, values or a model is asked for."""

from typing import Any, Protocol, runtime_checkable

from ..runtime.types import Floats, Indices
from .labels import Labels
from .policy import ActionValues, Policy
from .problem import MDP


@runtime_checkable
class HasPolicy(Protocol):
    @property
    def policy(self) -> Policy: ...


@runtime_checkable
class HasSchedule(Protocol):
    """A result whose policy may change from step to step."""

    @property
    def schedule(self) -> Indices | None: ...


@runtime_checkable
class HasValues(Protocol):
    @property
    def values(self) -> Floats: ...

    @property
    def q(self) -> ActionValues: ...


@runtime_checkable
class HasModel(HasValues, Protocol):
    @property
    def model(self) -> MDP: ...


def policy_of(given: Any) -> Any:
    """A result stands for its policy. Anything else stays as given."""
    return given.policy if isinstance(given, HasPolicy) else given


def state_values(given: Any, states: Labels | None) -> Any:
    """A result stands for its values: an array if it has these states, and otherwise a dict. Others stay as given."""
    if not isinstance(given, HasValues):
        return given
    theirs = given.q.space.states
    return given.values if theirs == states else dict(zip(theirs, given.values.tolist()))
