"""From a log to a cautious policy, and to all that is said of it."""

import contextlib
import dataclasses
from typing import Any

import numpy as np

from ..io.logs import Log
from ..mdp.costs import oriented
from ..mdp.policy import Policy
from ..mdp.problem import MDP
from ..mdp.validation import start_distribution
from ..runtime.errors import InputError, check_count, counted, some_of
from ..runtime.threads import cores, one_blas_thread
from ..runtime.types import NONE, Floats
from ..solvers.job import Budget
from ..solvers.linear import LinearSolver
from ..solvers.methods import auto
from ..solvers.tables import policy_chain
from ..solvers.totals import UndefinedValueError, solve_table
from ..solvers.undiscounted import solve_learned
from . import advice
from .assumptions import broken_assumptions
from .choosing import choose
from .evidence import Evidence
from .forecast import CrossFitting, for_fixed
from .intervals import Intervals, Unknown
from .judging import Judge
from .model import Chain, Model
from .pooling import pool
from .result import FittedPolicy

_NEARLY_ONE = 0.9999  # with no discount, noise in a cycle's rewards would be infinite
_ROUNDS = 3
_RESAMPLING_WORK = 1e6  # pairs drawn


@one_blas_thread()
def fit_log(log: Log, gamma: float | None, start: Any, resamples: int | None, seed: int | None) -> FittedPolicy:
    starts = np.bincount(log.starts, minlength=len(log.states)) / len(log.starts)
    evidence = Evidence.of(log, starts if start is None else start_distribution(log.states, start), gamma)
    mdp, space, acting, rng = evidence.mdp, evidence.space, evidence.acting, np.random.default_rng(seed)
    if (blind := (mdp.start > 0) & (space.action_counts == 0)).any():
        raise InputError(f"the start {mdp.states[blind.argmax()]!r} was never acted from, so nothing is known of it.")
    affordable = int(np.clip(_RESAMPLING_WORK / space.pairs, 10, 100))
    resamples = affordable if resamples is None else check_count("resamples", resamples, 2, 10**5)

    tol, worst = 1e-9 * evidence.scale, _worst_value(mdp)
    plain = solve_learned(evidence.table(worst), tol, Budget(threads=cores()), _NEARLY_ONE)[0]
    known, plain_pairs = plain.values[acting], plain.policy[acting]
    unknown = Unknown(worst, max(float(known.min()), worst), max(float(known.max()), 0.0))
    model = Model(evidence, evidence.tally, unknown.likely, LinearSolver())

    # The pooling depends on the values, and they on the policy. It starts from those of the logged behaviour.
    logged_values = Chain(model, evidence.logged_shares, 0 * known).values(0 * known)
    logged_pooling = pooling = pool(model, model.moments(logged_values))
    chosen = choose(model, pooling, worst, logged_values, plain_pairs)
    for _ in range(_ROUNDS - 1):
        pooling = pool(model, model.moments(chosen.values))
        before, chosen = chosen, choose(model, pooling, worst, chosen.values, chosen.pairs)
        if np.mean(before.pairs != chosen.pairs) < 0.02:
            break

    logged = for_fixed(model, logged_pooling, evidence.logged_shares, np.ones(len(acting), bool), logged_values)
    crossing = CrossFitting(model, pooling, chosen.values, rng)
    if not evidence.has_varied:  # there is no noise to be cautious about, and the exact solver breaks ties best
        chosen, folds = chosen._replace(pairs=plain_pairs), plain_pairs[None]
        forecast = for_fixed(model, pooling, evidence.shares_of(plain_pairs), ~logged.follows_logger, known)
    else:
        forecast, folds = crossing.for_cautious(chosen.pairs, worst)

    intervals = Intervals(model, pooling, logged, unknown, len(log.starts) if start is None and log.has_episodes else 0)
    judge = Judge(
        model, pooling, intervals, logged, logged_pooling.means, chosen.pairs, forecast, crossing, folds, known
    )
    ours, behaviour = (judge.judgement(forecast, evidence.shares_of(chosen.pairs)), intervals.behaviour.oriented(mdp))

    def by_state(found: Any, otherwise: float) -> Any:
        (everywhere := np.full(len(mdp.states), otherwise))[acting] = found
        return everywhere

    policy = Policy(space, by_state(chosen.pairs, NONE))
    is_unknown = np.bincount(mdp.dynamics.landing[evidence.into_unknown], minlength=len(mdp.states)) > 0
    unknown_states = mdp.states.take(np.flatnonzero(is_unknown))
    notes = _notes(log, start, unknown_states, oriented(mdp, worst))
    about_log = [*notes, *broken_assumptions(model, logged.values), *behaviour.excuses("logged behaviour")]
    few = [f"Stability comes from {resamples} resamples. Ask for more to refine it."] * (resamples < 100)
    return FittedPolicy(
        **vars(dataclasses.replace(ours, notes=[*about_log, *few, *ours.notes])),
        log=log,
        mdp=dataclasses.replace(evidence.model(worst), notes=tuple(notes[1:2]) if unknown_states else ()),
        policy=policy,
        values=np.where(is_unknown, np.nan, oriented(mdp, _plain_values(evidence, policy, unknown.likely, tol))),
        behaviour_estimate=behaviour.value,
        behaviour_interval=behaviour.interval,
        plain_estimate=oriented(mdp, float(mdp.start @ plain.values[:-1])),
        unknown_states=unknown_states,
        unknown_value=oriented(mdp, worst),
        needs=advice.needs(evidence, pooling, chosen.pairs, forecast.visits),
        about_log=about_log,
        tries=evidence.tries.astype(np.int64),
        margins=by_state(advice.margins(evidence, chosen), np.nan),
        stability=by_state(advice.stability(evidence, pooling, chosen.pairs, resamples, rng), 1.0),
        judge=judge,
    )


def _worst_value(mdp: MDP) -> float:
    """An unknown state is taken to be as bad as the log allows: its worst reward for ever, or else the end."""
    lasting = float(mdp.outcome_reward.min(initial=0))
    return lasting / (1 - mdp.gamma) if mdp.gamma < 1 else lasting * max(len(mdp.states), 100)


def _plain_values(evidence: Evidence, policy: Policy, unknown_value: float, tol: float) -> Floats:
    with contextlib.suppress(UndefinedValueError):
        return solve_table(policy_chain(evidence.table(unknown_value), policy.pairs), auto, tol, Budget()).values[:-1]
    return np.full(len(policy.pairs), np.nan)


def _notes(log: Log, start: Any, unknown: list[Any], worst: float) -> list[str]:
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
    return [*notes, *log.notes]
