"""`fit`: a cautious policy from a log."""

import dataclasses
import functools
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from ..core.display import Shown
from ..core.errors import InputError, check_count
from ..core.mdp import MDP
from ..core.policy import ActionValues, Policy, best_by_state, greedy
from ..core.rows import start_distribution
from ..core.table import Table
from ..core.threads import cores
from ..core.types import NONE, Floats, Indices, Label
from ..problems.logs import Log, read_log
from ..solvers import UndefinedValueError
from ..solvers.evaluation import mixed_chain
from ..solvers.job import Budget
from ..solvers.sweeps import action_values
from .estimate import Estimate, Visits, estimate, occupancy, optimal, resample
from .evidence import Evidence

_NEARLY_ONE = 0.9999  # with no discount, noise in a cycle's rewards would be infinite
_RESAMPLING_WORK = 1e8  # outcomes backed up


class Choice(NamedTuple):
    """The advice for one state."""

    action: Any
    tries: int
    margin: float  # over the next best action that was seen, after caution; NaN if none was
    stability: float  # the share of resamples that choose it too


class Need(NamedTuple):
    """A pair where more data would help, and the reward that doubt about it puts at stake."""

    state: Any
    action: Any
    tries: int
    at_stake: float


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Fit(Shown):
    """A policy for the states that were acted from. `estimate` is None where the log is too thin; `notes` say why."""

    log: Log
    mdp: MDP  # the fitted model. Entering an unknown state ends the episode with `unknown_value`
    policy: Policy
    values: Floats  # of the policy in that model, which flatters it; NaN in unknown states
    estimate: float | None
    interval: tuple[float, float] | None
    behaviour_estimate: float | None
    behaviour_interval: tuple[float, float] | None
    plain_estimate: float  # what solving the fitted model claims
    unknown_states: list[Any]  # entered, but never acted from
    unknown_value: float
    needs: list[Need]
    notes: list[str]
    tries: Indices  # (pairs,)
    margins: Floats  # (states,)
    stability: Floats  # (states,)

    @property
    def model(self) -> MDP:
        return self.mdp

    @functools.cached_property
    def q(self) -> ActionValues:
        return ActionValues(self.mdp.space, action_values(self.mdp.table, np.append(np.nan_to_num(self.values), 0)))

    @functools.cached_property
    def unseen(self) -> list[tuple[Any, Any]]:
        """The (state, action) pairs that were never tried, leaving out states in which episodes end."""
        space, (states, actions) = self.mdp.space, self.unseen_indices()
        return list(zip(space.states.take(states), space.actions.take(actions)))

    def unseen_indices(self, most: int = 1_000_000) -> tuple[Indices, Indices]:
        """The first `most` of them, as positions."""
        space, width = self.mdp.space, len(self.mdp.actions)
        is_live = space.action_counts > 0
        is_live[[space.states.index(state) for state in self.unknown_states]] = True
        states = np.flatnonzero(is_live)[: (most + space.pairs) // width + 1]
        keys = (states[:, None] * width + np.arange(width)).ravel()
        keys = keys[~np.isin(keys, space.pair_state.astype(np.int64) * width + space.pair_action)][:most]
        return keys // width, keys % width

    def choice(self, state: Label) -> Choice:
        if (pair := self.policy.pairs[index := self.mdp.states.index(state)]) == NONE:
            raise InputError(f"state {state!r} was never acted from, so the log has no advice for it.")
        action = self.mdp.actions[self.mdp.space.pair_action[pair]]
        return Choice(action, int(self.tries[pair]), float(self.margins[index]), float(self.stability[index]))

    def __repr__(self) -> str:
        return f"<Fit of {self.log.name}: estimate {self.estimate}, 90% interval {self.interval}>"


def fit(
    log: Any,
    gamma: float | None = None,
    *,
    start: Any = None,
    columns: Mapping[str, str] | None = None,
    terminal: Iterable[Label] = (),
    resamples: int | None = None,
    seed: int | None = 0,
) -> Fit:
    """A policy from a log (a path or a data frame), with an estimate and a 90% interval of what it will earn.

    The estimate is from `start`, or else the starts of the log's episodes, or else its first state. `columns`
    maps our names to the log's, as in {"state": "band"}. `terminal` lists states that end an episode, for a log
    with no `terminated` column. `resamples` is 100, or fewer for a large model.
    """
    rows = read_log(log, columns, terminal)
    seed = seed if seed is None else check_count("seed", seed)
    starts = np.bincount(rows.starts, minlength=len(rows.states)) / len(rows.starts)
    evidence = Evidence.of(rows, starts if start is None else start_distribution(rows.states, start), gamma)
    mdp, space, tries = evidence.mdp, evidence.space, evidence.tries
    if (blind := (mdp.start > 0) & (space.action_counts == 0)).any():
        raise InputError(f"the start {mdp.states[blind.argmax()]!r} was never acted from, so nothing is known of it.")

    scale = float(max(rows.reward.max(), -rows.reward.min())) or 1.0
    tol, soft_gamma = 1e-9 * scale, min(mdp.gamma, _NEARLY_ONE)
    # An unknown state is taken to be as bad as the log allows: its worst reward for ever, or else the end.
    lasting = float(mdp.outcome_reward.min(initial=0))
    worst = lasting / (1 - mdp.gamma) if mdp.gamma < 1 else lasting * max(len(mdp.states), 100)
    chance_of_unknown = evidence.by_pair(evidence.into_unknown)

    def table_with(unknown_value: float, gamma: float = mdp.gamma) -> Table:
        return mdp.table._replace(reward=mdp.table.reward + mdp.gamma * unknown_value * chance_of_unknown, gamma=gamma)

    budget = Budget(threads=cores())
    plain = _solved(table_with(worst), tol, budget)
    known = plain.values[:-1][space.action_counts > 0]
    unknown = worst, max(float(known.min()), worst), max(float(known.max()), 0.0)
    _, observed, variances = evidence.moments(plain.values[:-1], unknown[1])
    # Caution is relative to the best-tried action of a state. A toll on every step would favour ending early.
    most_tries = best_by_state(space.first_pair, tries)[space.pair_state]
    cautious = table_with(worst)
    cautious.reward[:] -= np.sqrt(variances) * (tries**-0.5 - most_tries**-0.5)
    answer = _solved(cautious, tol, Budget(threads=cores()))
    pairs = answer.policy[answer.policy != NONE]

    def visits_of(pairs: Indices, weights: Floats) -> Visits:
        counts = occupancy(table_with(0, min(mdp.gamma, 1 - 1e-9)), mdp.start, pairs, weights)
        try:
            return Visits(counts, optimal(mixed_chain(table_with(unknown[1]), pairs, weights)[0], tol).values[:-1])
        except UndefinedValueError:
            return Visits(counts, np.full(len(mdp.states), np.nan))

    work = budget.updates * len(mdp.table.successor) / space.pairs + 10 * len(mdp.table.successor)
    count = (
        int(np.clip(_RESAMPLING_WORK / work, 4, 100))
        if resamples is None
        else check_count("resamples", resamples, 2, 10**5)
    )
    errors = np.sqrt(observed / tries)
    errors[errors < 1e-7 * scale] = 0.0
    optimism, stability = resample(
        cautious._replace(gamma=soft_gamma),
        mdp.start,
        errors,
        answer.policy,
        count,
        max(tol, 0.01 * errors.mean()),
        seed,
    )
    episodes = len(rows.starts) if start is None and rows.has_episodes else 0
    ours = visits_of(pairs, np.ones(len(pairs)))
    logged = visits_of(np.arange(space.pairs), tries / np.bincount(space.pair_state, tries)[space.pair_state])
    for_policy = estimate(evidence, ours, episodes, optimism, unknown)
    for_behaviour = estimate(evidence, logged, episodes, 0.0, unknown)

    q = action_values(cautious, answer.values)
    gaps = answer.values[space.pair_state] - q
    q[pairs] = -np.inf
    margins = np.where(
        space.action_counts > 1, np.maximum(answer.values[:-1] - greedy(space.first_pair, q)[0], 0), np.nan
    )
    unknown_states = mdp.states.take(np.unique(mdp.dynamics.landing[evidence.into_unknown]))
    notes = _notes(rows, start, unknown_states, worst, count, for_policy, for_behaviour)
    rewards = mdp.outcome_reward + mdp.gamma * worst * evidence.into_unknown
    dynamics = mdp.dynamics._replace(reward=table_with(worst).reward, outcome_reward=rewards)
    return Fit(
        log=rows,
        mdp=dataclasses.replace(mdp, dynamics=dynamics, notes=tuple(notes[1:2]) if unknown_states else ()),
        policy=Policy(space, answer.policy),
        values=np.where(
            np.isin(np.arange(len(mdp.states)), mdp.dynamics.landing[evidence.into_unknown]), np.nan, ours.values
        ),
        estimate=for_policy.value,
        interval=for_policy.interval,
        behaviour_estimate=for_behaviour.value,
        behaviour_interval=for_behaviour.interval,
        plain_estimate=float(mdp.start @ plain.values[:-1]),
        unknown_states=unknown_states,
        unknown_value=worst,
        needs=_needs(evidence, ours, gaps, np.sqrt(variances / tries)),
        notes=notes,
        tries=tries.astype(np.int64),
        margins=margins,
        stability=stability,
    )


def _solved(table: Table, tol: float, budget: Budget) -> Any:
    """With no discount, a cycle that a log shows no way out of would make values infinite."""
    try:
        if np.isfinite((answer := optimal(table, tol, budget)).values).all():
            return answer
    except UndefinedValueError:
        pass
    return optimal(table._replace(gamma=_NEARLY_ONE), tol, budget)


def _needs(evidence: Evidence, visits: Visits, gaps: Floats, errors: Floats) -> list[Need]:
    """A state's visits, times the expected gain from knowing one of its pairs exactly."""
    from scipy.special import ndtr

    space = evidence.space
    with np.errstate(all="ignore"):
        distance = np.nan_to_num(np.maximum(gaps, 0) / errors, nan=40).clip(0, 40)
    gain = errors * (np.exp(-(distance**2) / 2) / np.sqrt(2 * np.pi) - distance * ndtr(-distance))
    stakes = np.bincount(space.pair_state, visits.counts)[space.pair_state] * gain
    top = [pair for pair in np.argsort(-stakes, kind="stable")[:20].tolist() if stakes[pair] > 0]
    return [
        Need(
            space.states[space.pair_state[k]],
            space.actions[space.pair_action[k]],
            int(evidence.tries[k]),
            float(stakes[k]),
        )
        for k in top
    ]


def _notes(log: Log, start: Any, unknown: list[Any], worst: float, resamples: int, *estimates: Estimate) -> list[str]:
    source = f"the starts of the log's {len(log.starts):,} episodes" if log.has_episodes else "the log's first state"
    notes = [f"Estimates are from {source if start is None else 'the start that was given'}."]
    if unknown:
        listed = ", ".join(map(repr, unknown[:10])) + (f", and {len(unknown) - 10:,} more" if len(unknown) > 10 else "")
        hint = "" if log.terminated.any() else " If episodes end there, name them as terminal."
        notes.append(f"Entered but never acted from, and so avoided as if worth {worst + 0.0:.6g}: {listed}.{hint}")
    if resamples < 100:
        notes.append(f"Stability comes from {resamples // 2 * 2} resamples. Ask for more to refine it.")
    for whose, found in zip(("policy", "logged behaviour"), estimates):
        if found.value is None:
            notes.append(f"The log is too thin for an estimate of the {whose}: {found.why_none}.")
    return notes
