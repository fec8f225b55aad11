"""The built-in agents, by name."""

from typing import Any

from ..problems.loader import python_object
from ..runtime.errors import choose
from .auto import Auto
from .presets import DynaQ, DynaQPlus, PrioritizedSweeping, QLearning
from .settings import Settings

AGENTS: dict[str, Settings] = {
    "auto": Auto(),
    "q-learning": QLearning(),
    "dyna-q": DynaQ(),
    "dyna-q+": DynaQPlus(),
    "prioritized-sweeping": PrioritizedSweeping(),
}
DEFAULT_AGENT = "auto"
DEFAULT_STEPS = 10_000


def settings_of(agent: Any, **changes: Any) -> Settings:
    """An agent's settings, from themselves, their class, a name, or "file.py:name"."""
    if agent is None:
        agent = DEFAULT_AGENT
    if isinstance(agent, str) and ".py:" in agent:
        agent = python_object(*agent.rsplit(":", 1))
    if isinstance(agent, type) and issubclass(agent, Settings):
        agent = agent()
    settings = agent if isinstance(agent, Settings) else choose("agent", agent, AGENTS)
    return settings.replace(**changes) if changes else settings
