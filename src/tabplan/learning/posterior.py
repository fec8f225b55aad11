"""Posterior sampling: draw an MDP from the posterior, solve it, and follow its policy for an episode."""

import math
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from ..mdp.backup import expected_backup
from ..mdp.limits import LARGEST_REWARD
from ..mdp.problem import Problem
from ..runtime.errors import InputError, check_count, check_number
from ..runtime.marks import part
from ..runtime.primitives import signed
from ..runtime.rng import Rng, gamma_variate, normal
from ..runtime.types import ENDLESS, INDEX, NONE, Floats, Indices, Records
from .acting import EpsilonGreedy
from .agent import Agent
from .contents import Contents, Source, read_successors, stored_states
from .counts import Counts
from .learned import NEARLY_ONE
from .optimists import ModelSolving, outcome_rewards
from .schedules import Constant
from .settings import new_agent
from .update import full_backup
from .values import Values

MAX_OUTCOMES = 20_000_000  # of a drawn MDP
_NEGLIGIBLE = 1e-4  # the expected share of the prior that the last piece of a broken stick takes whole

_PLACE = np.dtype([(name, np.int64) for name in ("next_draw", "next_pair")] + [("largest_change", float)])


@part
class DrawnMDP(NamedTuple):
    """An update rule that backs up through the latest draw.

    A pair's next state has a Dirichlet posterior. That is its counts' gamma draws beside a draw from the prior, and
    stick-breaking gives the latter in a few pieces, however many states there are. Rewards are normal-gamma.
    """

    prior: float  # the total weight of the Dirichlet prior, spread evenly over the states and the end
    reward_scale: float
    pieces: int
    in_use: Indices  # as in `Space`
    squares: Floats  # (pairs,) the sum of each pair's squared rewards
    reward: Floats  # (pairs,) drawn, as are the rest
    first_outcome: Indices  # (pairs + 1,)
    probability: Floats
    successor: Indices

    def backup(self, agent: Agent, pair: int, rng: Rng) -> float:
        return full_backup(agent, pair, 0)

    def direct(self, agent: Agent, pair: int, successor: int, reward: float) -> float:
        self.squares[pair] += reward * reward
        return float(agent.values.q[pair])

    def target(self, agent: Agent, pair: int) -> float:
        begin, end, values = self.first_outcome[pair], self.first_outcome[pair + 1], agent.values.best
        return expected_backup(self.reward[pair], agent.gamma, self.probability, self.successor, begin, end, values)

    def draw(self, agent: Agent, rng: Rng) -> None:
        for pair in range(self.in_use[1]):
            self.first_outcome[pair + 1] = self._draw_outcomes(agent, pair, rng)
            self.reward[pair] = self._draw_reward(agent, pair, rng)

    def _draw_outcomes(self, agent: Agent, pair: int, rng: Rng) -> int:
        history, begin = agent.model.history[pair], signed(self.first_outcome[pair])
        end = begin + self.pieces + signed(history["size"])
        total = left = max(gamma_variate(rng, self.prior), 1e-300)
        for place in range(begin, begin + self.pieces):
            kept = math.pow(rng.random(), 1 / self.prior) if place < begin + self.pieces - 1 else 0.0
            state = signed(rng.below(self.in_use[0] + 1))
            self.probability[place] = left * (1 - kept)
            self.successor[place] = state if state < self.in_use[0] else agent.end
            left *= kept
        for place in range(begin + self.pieces, end):
            outcome = agent.model.outcomes[signed(history["begin"]) + place - begin - self.pieces]
            self.probability[place], self.successor[place] = gamma_variate(rng, outcome["count"]), outcome["successor"]
            total += self.probability[place]
        for place in range(begin, end):
            self.probability[place] /= total
        return end

    def _draw_reward(self, agent: Agent, pair: int, rng: Rng) -> float:
        """The prior has a mean of 0 and a variance of `reward_scale` squared, with the weight of one try."""
        history = agent.model.history[pair]
        weight = history["count"] + 1
        mean = history["reward"] * history["count"] / weight
        scatter = max(self.squares[pair] - weight * mean * mean, 0.0)
        variance = (self.reward_scale * self.reward_scale + scatter / 2) / gamma_variate(rng, (weight + 1) / 2)
        return float(mean + math.sqrt(variance / weight) * normal(rng))

    def contents(self, agent: Agent) -> Contents:
        first_outcome = np.maximum.accumulate(self.first_outcome)  # pairs that were found since the draw have none
        outcomes = slice(first_outcome[-1])
        by_pair = {"squared_rewards": self.squares, "reward": self.reward, "outcomes": np.diff(first_outcome)}
        states = stored_states(self.successor[outcomes], agent)
        return by_pair | {"probability": self.probability[outcomes], "next_state": states}

    def restored(self, source: Source) -> Self:
        source.fill("squared_rewards", self.squares, low=0)
        source.fill("reward", self.reward)
        source.fill("outcomes", sizes := np.zeros(len(self.reward), np.int64), low=0)
        states = read_successors(source, int(sizes.sum()))
        self.first_outcome[1:], drawn = sizes.cumsum(), self.with_room(len(states))
        drawn.successor[: len(states)] = states
        drawn.probability[: len(states)] = source.column("probability", len(states), low=0)
        return drawn

    def with_room(self, outcomes: int) -> Self:
        """For a model with that many outcomes. It is for Python."""
        if (size := outcomes + self.pieces * len(self.reward)) <= len(self.successor):
            return self
        return self._replace(probability=np.resize(self.probability, size), successor=np.resize(self.successor, size))


@part
class UntilSolved(NamedTuple):
    """Sweeps over all pairs, until no value changes by more than `tolerance`. Before those, it has an MDP drawn."""

    tolerance: float
    period: int
    place: Records  # (1,) `next_pair` is NONE once the draw is solved
    before: Floats  # (1,) the value of the pair that is being updated

    def on_episode_end(self, agent: Agent, terminated: bool) -> None:
        self.place[0]["next_draw"] = 0

    def choose(self, agent: Agent, rng: Rng) -> int:
        place, pairs = self.place[0], agent.update.in_use[1]
        if agent.seen.steps() >= place["next_draw"]:
            agent.update.draw(agent, rng)
            place["next_draw"], place["next_pair"], place["largest_change"] = agent.seen.steps() + self.period, 0, 0.0
        if place["next_pair"] == pairs:
            place["next_pair"], place["largest_change"] = 0 if place["largest_change"] > self.tolerance else NONE, 0.0
        if place["next_pair"] == NONE:
            return NONE
        place["next_pair"] += 1
        pair = pairs - place["next_pair"]  # backwards, since most problems number their states from the start
        self.before[0] = agent.values.q[pair]
        return signed(pair)

    def updated(self, agent: Agent, pair: int) -> None:
        if not agent.seen.closed[pair]:
            change = abs(agent.values.q[pair] - self.before[0])
            self.place[0]["largest_change"] = max(self.place[0]["largest_change"], change)

    def contents(self, agent: Agent) -> Contents:
        return {name: self.place[0][name] for name in _PLACE.names or ()}

    def restored(self, source: Source) -> Self:
        next_pair = source.number("next_pair", NONE, source.space.pairs)
        self.place[0] = source.number("next_draw"), next_pair, source.number("largest_change")
        return self


@dataclass(frozen=True, kw_only=True, repr=False)
class PosteriorSampling(ModelSolving):
    """Posterior sampling: in each episode, follow the best policy of an MDP that is drawn from the posterior.

    After Strens (2000), and Osband, Russo and Van Roy (2013).

    prior: The weight of the Dirichlet prior on each pair's next state, in tries, spread evenly over the states.
    reward_scale: The prior standard deviation of rewards. By default it is the size of the table's largest.
    period: The most steps from one draw to the next. By default, the time limit, or else 1 / (1 - gamma).
    threshold: Planning stops once a sweep changes no value by this share of `reward_scale`.
    """

    threshold: float = 1e-3
    prior: float = 1.0
    reward_scale: float | None = None
    period: int | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        check_number("prior", self.prior, 1e-6, 1e4)
        if self.reward_scale is not None:
            check_number("reward_scale", self.reward_scale, 0, LARGEST_REWARD, above=True)
        if self.period is not None:
            object.__setattr__(self, "period", check_count("period", self.period, 1))

    def settled(self, problem: Problem) -> Self:
        if self.reward_scale is None and (rewards := outcome_rewards(problem)) is None:
            raise InputError(
                f"PosteriorSampling needs reward_scale, about the size of a reward, since {problem.name} has no table."
            )
        scale = self.reward_scale or float(np.abs(rewards).max()) or 1.0  # type: ignore[arg-type]
        period = self.period or problem.max_episode_steps or round(1 / (1 - min(problem.gamma, NEARLY_ONE)))
        return self.replace(reward_scale=scale, period=period)

    def assemble(self, problem: Problem) -> Agent:
        space, scale = problem.space, float(self.reward_scale or 1)
        pieces = 1 + math.ceil(math.log(_NEGLIGIBLE) / math.log(self.prior / (1 + self.prior)))
        if pieces * space.pairs > MAX_OUTCOMES:
            raise InputError(
                f"with prior={self.prior:g}, posterior sampling would draw {pieces * space.pairs:,} outcomes for each "
                f"episode of {problem.name}, and the limit is {MAX_OUTCOMES:,}."
            )
        by_pair = np.zeros(space.pairs), np.zeros(space.pairs), np.zeros(space.pairs + 1, INDEX)
        drawn = DrawnMDP(float(self.prior), scale, pieces, space.in_use, *by_pair, np.zeros(0), np.zeros(0, INDEX))
        search = UntilSolved(self.threshold * scale, self.period or 1, np.zeros(1, _PLACE), np.zeros(1))
        model, gamma = Counts.empty(space, most_tries=ENDLESS), min(problem.gamma, NEARLY_ONE)
        agent = new_agent(space, gamma, Values.initial(space), model, search, drawn, EpsilonGreedy(Constant(0.0)))
        return self.fitted_to_model(agent)

    def fitted_to_model(self, agent: Agent) -> Agent:
        return agent._replace(update=agent.update.with_room(len(agent.model.outcomes)))
