"""A cautious policy from a log."""

import dataclasses
from typing import Any

import numpy as np

from ..io.logs import Log
from ..mdp.costs import oriented
from ..mdp.policy import Policy, best_by_state
from ..mdp.problem import MDP
from ..mdp.space import Space
from ..mdp.table import Table
from ..mdp.validation import start_distribution
from ..runtime.errors import InputError, check_count, counted, some_of
from ..runtime.threads import cores, one_blas_thread
from ..runtime.types import NONE, Floats
from ..solvers.bounds import Answer
from ..solvers.job import Budget
from ..solvers.sweeps import action_values
from ..solvers.undiscounted import solve_learned
from .estimate import Estimate, Unknown, Visits, estimate, resample, visits_of
from .evidence import Evidence
from .result import FittedPolicy, Need

_NEARLY_ONE = 0.9999  # with no discount, noise in a cycle's rewards would be infinite
_RESAMPLING_WORK = 1e8  # outcomes backed up


@one_blas_thread()
def fit_log(rows: Log, gamma: float | None, start: Any, resamples: int | None, seed: int | None) -> FittedPolicy:
    starts = np.bincount(rows.starts, minlength=len(rows.states)) / len(rows.starts)
    evidence = Evidence.of(rows, starts if start is None else start_distribution(rows.states, start), gamma)
    mdp, space, tries = evidence.mdp, evidence.space, evidence.tries
    if (blind := (mdp.start > 0) & (space.action_counts == 0)).any():
        raise InputError(f"the start {mdp.states[blind.argmax()]!r} was never acted from, so nothing is known of it.")

    scale = float(max(rows.reward.max(), -rows.reward.min())) or 1.0
    tol, budget, worst = 1e-9 * scale, Budget(threads=cores()), _worst_value(mdp)
    plain = solve_learned(evidence.table(worst), tol, budget, _NEARLY_ONE)[0]
    known = plain.values[:-1][space.action_counts > 0]
    unknown = Unknown(worst, max(float(known.min()), worst), max(float(known.max()), 0.0))
    _, observed, variances = evidence.moments(plain.values[:-1], unknown.likely)

    cautious = _marked_down(evidence, worst, variances)
    answer = solve_learned(cautious, tol, Budget(threads=cores()), _NEARLY_ONE)[0]
    pairs = answer.policy[answer.policy != NONE]

    count = _affordable(mdp, budget) if resamples is None else check_count("resamples", resamples, 2, 10**5)
    errors = np.sqrt(observed / tries)
    errors[errors < 1e-7 * scale] = 0.0
    softened, rough = cautious._replace(gamma=min(mdp.gamma, _NEARLY_ONE)), max(tol, 0.01 * errors.mean())
    optimism, stability = resample(softened, mdp.start, errors, answer.policy, count, rough, seed)

    episodes = len(rows.starts) if start is None and rows.has_episodes else 0
    shares = tries / np.bincount(space.pair_state, tries)[space.pair_state]
    ours = visits_of(evidence, pairs, np.ones(len(pairs)), unknown, tol)
    logged = visits_of(evidence, np.arange(space.pairs), shares, unknown, tol)
    for_policy = estimate(evidence, ours, episodes, optimism, unknown).oriented(mdp)
    for_behaviour = estimate(evidence, logged, episodes, 0.0, unknown).oriented(mdp)

    q = action_values(cautious, answer.values)
    is_unknown = np.bincount(mdp.dynamics.landing[evidence.into_unknown], minlength=len(mdp.states)) > 0
    unknown_states = mdp.states.take(np.flatnonzero(is_unknown))
    notes = _notes(rows, start, unknown_states, oriented(mdp, worst), count, for_policy, for_behaviour)
    return FittedPolicy(
        log=rows,
        mdp=dataclasses.replace(evidence.model(worst), notes=tuple(notes[1:2]) if unknown_states else ()),
        policy=Policy(space, answer.policy),
        values=np.where(is_unknown, np.nan, oriented(mdp, ours.values)),
        estimate=for_policy.value,
        interval=for_policy.interval,
        behaviour_estimate=for_behaviour.value,
        behaviour_interval=for_behaviour.interval,
        plain_estimate=oriented(mdp, float(mdp.start @ plain.values[:-1])),
        unknown_states=unknown_states,
        unknown_value=oriented(mdp, worst),
        needs=_needs(evidence, ours, answer.values[space.pair_state] - q, np.sqrt(variances / tries)),
        notes=notes,
        tries=tries.astype(np.int64),
        margins=_margins(space, answer, q),
        stability=stability,
    )


def _worst_value(mdp: MDP) -> float:
    """An unknown state is taken to be as bad as the log allows: its worst reward for ever, or else the end."""
    lasting = float(mdp.outcome_reward.min(initial=0))
    return lasting / (1 - mdp.gamma) if mdp.gamma < 1 else lasting * max(len(mdp.states), 100)


def _marked_down(evidence: Evidence, unknown_value: float, variances: Floats) -> Table:
    """Caution is relative to the best-tried action of a state. A penalty on every step would favour ending early."""
    space, tries, table = evidence.space, evidence.tries, evidence.table(unknown_value)
    most_tries = best_by_state(space.first_pair, tries)[space.pair_state]
    return table._replace(reward=table.reward - np.sqrt(variances) * (tries**-0.5 - most_tries**-0.5))


def _affordable(mdp: MDP, spent: Budget) -> int:
    """How many resamples to take, from what one solution cost."""
    outcomes = len(mdp.table.successor)
    return int(np.clip(_RESAMPLING_WORK / (spent.updates * outcomes / mdp.space.pairs + 10 * outcomes), 4, 100))


def _margins(space: Space, answer: Answer, q: Floats) -> Floats:
    """(states,) the lead of the chosen action over the next best."""
    others = q.copy()
    others[answer.policy[answer.policy != NONE]] = -np.inf
    leads = np.maximum(answer.values[:-1] - best_by_state(space.first_pair, others), 0)
    return np.where(space.action_counts > 1, leads, np.nan)


def _needs(evidence: Evidence, visits: Visits, gaps: Floats, errors: Floats) -> list[Need]:
    """A state's visits, times the expected gain from knowing one of its pairs exactly."""
    from scipy.special import ndtr

    space = evidence.space
    with np.errstate(all="ignore"):
        distance = np.nan_to_num(np.maximum(gaps, 0) / errors, nan=40).clip(0, 40)
    gain = errors * (np.exp(-(distance**2) / 2) / np.sqrt(2 * np.pi) - distance * ndtr(-distance))
    stakes = np.bincount(space.pair_state, visits.counts)[space.pair_state] * gain
    top = np.argsort(-stakes, kind="stable")[:20]
    top = top[stakes[top] > 1e-9 * errors.max()]
    states, actions = space.states.take(space.pair_state[top]), space.actions.take(space.pair_action[top])
    return list(map(Need, states, actions, evidence.tries[top].astype(int).tolist(), stakes[top].tolist()))


def _notes(log: Log, start: Any, unknown: list[Any], worst: float, resamples: int, *estimates: Estimate) -> list[str]:
    source = (
        f"the starts of the log's {counted(len(log.starts), 'episode')}"
        if log.has_episodes
        else "the log's first state"
    )
    origin = f"{source}. {log.doubt}".strip() if start is None else "the start that was given."
    notes = [f"Estimates are from {origin}"]
    if unknown:
        listed, worth = some_of(unknown, 10), "costing" if log.minimize else "worth"
        hint = "" if log.terminated.any() else " If episodes end there, name them as terminal."
        notes.append(f"Entered but never acted from, and so avoided as if {worth} {worst + 0.0:.6g}: {listed}.{hint}")
    notes += log.notes
    if resamples < 100:
        notes.append(f"Stability comes from {resamples // 2 * 2} resamples. Ask for more to refine it.")
    for whose, found in zip(("policy", "logged behaviour"), estimates):
        if found.value is None:
            notes.append(f"The log is too thin for an estimate of the {whose}: {found.why_none}.")
    return notes
