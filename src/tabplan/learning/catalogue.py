"""The built-in agents, by name."""

from typing import Any

from ..problems.loader import python_object
from ..runtime.errors import choose
from .auto import Auto
from .optimists import MBIE, RMax
from .posterior import PosteriorSampling
from .presets import DoubleQ, DynaQ, DynaQPlus, ExpectedSarsa, MonteCarlo, PrioritizedSweeping, QLearning, Sarsa
from .python_agents import PythonAgent, is_python_agent
from .settings import Settings

MAIN_AGENTS: dict[str, Settings] = {
    "auto": Auto(),
    "q-learning": QLearning(),
    "dyna-q": DynaQ(),
    "dyna-q+": DynaQPlus(),
    "prioritized-sweeping": PrioritizedSweeping(),
}
"""Those that are compared where none is named."""
AGENTS = MAIN_AGENTS | {
    "sarsa": Sarsa(),
    "expected-sarsa": ExpectedSarsa(),
    "double-q": DoubleQ(),
    "monte-carlo": MonteCarlo(),
    "r-max": RMax(),
    "mbie": MBIE(),
    "posterior-sampling": PosteriorSampling(),
}
DEFAULT_AGENT = "auto"
DEFAULT_STEPS = 10_000


def settings_of(agent: Any, **changes: Any) -> Settings:
    """An agent's settings, from themselves, their class, a plain Python agent, a name, or "file.py:name"."""
    if agent is None:
        agent = DEFAULT_AGENT
    if isinstance(agent, str) and ".py:" in agent:
        agent = python_object(*agent.rsplit(":", 1))
    if isinstance(agent, type) and issubclass(agent, Settings):
        agent = agent()
    if is_python_agent(agent):
        agent = PythonAgent(source=agent)
    settings = agent if isinstance(agent, Settings) else choose("agent", agent, AGENTS)
    return settings.replace(**changes) if changes else settings
