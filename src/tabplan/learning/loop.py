"""The Dyna loop: act, observe, plan. Every agent is this loop with other parts."""

from typing import Any, NamedTuple

import numpy as np

from ..runtime.kernels import Kernel, kernel_with
from ..runtime.marks import inlined
from ..runtime.primitives import is_users, prefetch, signed, unsigned, usually
from ..runtime.rng import Rng
from ..runtime.types import NONE, Floats, Indices, Records
from .agent import Agent
from .experience import CACHED_PAIRS

PROGRESS = np.dtype(
    [(name, np.int64) for name in ("state", "episode_steps", "episodes", "updates", "owed", "logged")]
    + [("episode_return", float), ("total_reward", float)]
)
EPISODE = np.dtype([("steps", np.int64), ("return", float), ("real_steps", np.int64), ("planning_updates", np.int64)])
ABANDONED = -2
"""As the state: the world has left the episode, and the parts have yet to hear that it was cut."""


class LoopState(NamedTuple):
    """What the loop needs beside the agent and the world. With the agent, it is all that a run depends on."""

    planning_steps: int
    direct: bool  # whether a real transition updates its pair, or is left to planning
    world_rng: Rng
    acting_rng: Rng
    planning_rng: Any  # a `BufferedRng`
    progress: Records  # (1,) PROGRESS. Between episodes the state is NONE
    log: Records  # EPISODE, for the episodes that have ended since the log was last emptied


@inlined
def act(agent: Agent, state: int, rng: Rng) -> int:
    pair: int = agent.acting.act(agent, state, rng)
    if not agent.values.first_pair[state] <= pair < agent.values.first_pair[state + 1]:
        raise IndexError("the way of acting chose a pair that is not one of the state's")
    return unsigned(pair)


@inlined
def observe(agent: Agent, direct: bool, pair: int, successor: int, reward: float, is_cut: bool) -> None:
    """Learn from one real transition."""
    agent.update.on_action(agent, pair)
    agent.search.on_action(agent, pair)
    agent.acting.on_action(agent, pair)
    seen, tally = agent.seen, agent.seen.tally[0]
    if seen.visits[pair] == 0:
        agent.update.remember(agent, pair, agent.values.pair_state[pair])
    tally["steps"] += 1
    tally["scale"] = max(tally["scale"], abs(reward))
    seen.visits[pair] += 1
    seen.last_tried[pair] = tally["steps"]
    agent.model.record(pair, successor, reward)
    agent.tracker.begin(agent, pair)
    agent.tracker.sampled(successor, reward)
    if direct:
        agent.values.set(pair, agent.update.direct(agent, pair, successor, reward))
    agent.tracker.stepped(agent, pair, is_cut)
    agent.search.observed(agent, pair)
    agent.acting.observed(agent, pair)
    if is_cut or successor == agent.end:
        _end_episode(agent, successor == agent.end)


@inlined
def _end_episode(agent: Agent, terminated: bool) -> None:
    agent.seen.tally[0]["episodes"] += 1
    agent.update.on_episode_end(agent, terminated)
    agent.search.on_episode_end(agent, terminated)
    agent.acting.on_episode_end(agent, terminated)


@inlined
def plan(agent: Agent, rng: Rng, budget: int) -> int:
    """Spend up to `budget` updates on simulated experience; return how many were made."""
    done = 0
    while usually(done < budget):
        pair = agent.search.choose(agent, rng)
        if not usually(pair != NONE):
            return done
        if is_users(agent.search) and not 0 <= pair < len(agent.values.q):
            raise IndexError("the search control chose a pair that does not exist")
        agent.tracker.begin(agent, pair)
        agent.values.set(pair, agent.update.backup(agent, pair, rng))
        agent.tracker.updated(agent, pair)
        agent.search.updated(agent, pair)
        done += 1
    return done


@inlined
def _step(agent: Agent, world: Any, loop: LoopState, cut_at: int) -> None:
    now = loop.progress[0]
    if now["state"] == ABANDONED:
        now["state"] = NONE
        _end_episode(agent, False)
    if now["state"] == NONE:
        now["state"], now["episode_steps"], now["episode_return"] = world.reset(loop.world_rng), 0, 0.0
        agent.seen.began(now["state"])
    pair = act(agent, unsigned(now["state"]), loop.acting_rng)
    successor, reward, is_cut = world.step(pair, loop.world_rng)
    is_cut = is_cut or 0 < cut_at <= now["episode_steps"] + 1
    observe(agent, loop.direct, pair, successor, reward, is_cut)
    now["state"] = successor
    now["episode_steps"] += 1
    now["episode_return"] += reward
    now["total_reward"] += reward
    if is_cut or successor == agent.end:
        entry = loop.log[now["logged"]]
        entry["steps"], entry["return"] = now["episode_steps"], now["episode_return"]
        entry["real_steps"], entry["planning_updates"] = agent.seen.steps(), now["updates"]
        now["state"] = NONE
        now["episodes"] += 1
        now["logged"] += 1
    elif not usually(agent.seen.pair_count() <= CACHED_PAIRS):
        _fetch_for_step(agent, world, successor)


@inlined
def _fetch_for_step(agent: Agent, world: Any, state: int) -> None:
    """The memory that the next real step needs can arrive while the agent plans."""
    begin, end = signed(agent.values.first_pair[state]), signed(agent.values.first_pair[state + 1])
    for pair in range(begin, min(end, begin + 4)):
        agent.model.fetch_for_record(pair)
    prefetch(agent.seen.visits, begin)
    prefetch(agent.seen.last_tried, begin)
    world.fetch_ahead(begin)


_UPDATE_WORK = 20  # elements that one update touches, roughly


def _run_work(agent: Agent, world: Any, loop: LoopState, steps: int, episodes: int, cut_at: int, budget: int) -> float:
    return _UPDATE_WORK * min(budget, (steps - agent.seen.steps() + 1) * (loop.planning_steps + 1))


@kernel_with(_run_work, atomic=True)
def run(agent: Agent, world: Any, loop: LoopState, steps: int, episodes: int, cut_at: int, budget: int) -> bool:
    """Go on until `steps` or `episodes` is reached, and say so; or stop when the budget or storage runs out.

    Planning that the budget interrupts is owed, and comes first next time. So chunks change no result.
    """
    now = loop.progress[0]
    while budget > 0:
        if now["owed"] == 0:
            if agent.seen.steps() >= steps or now["episodes"] >= episodes:
                return True
            if now["logged"] == len(loop.log) or agent.model.is_full() or world.is_full():
                return False
            _step(agent, world, loop, cut_at)
            now["owed"] = loop.planning_steps
        asked = min(now["owed"], budget)
        made = agent.acting.spend_planning(agent, loop.planning_rng, asked)
        now["updates"] += made
        now["owed"] = now["owed"] - made if made == asked else 0
        budget -= made + 1
    return False


act_once = Kernel(act, work=lambda *_: _UPDATE_WORK)


@kernel_with(work=lambda *_: 4 * _UPDATE_WORK, atomic=True)
def observe_once(
    agent: Agent, direct: bool, pair: int, successor: int, reward: float, is_first: bool, is_cut: bool
) -> bool:
    """Say whether there was room to."""
    if agent.model.is_full():
        return False
    if is_first:
        agent.seen.began(agent.values.pair_state[pair])
    observe(agent, direct, pair, successor, reward, is_cut)
    return True


@kernel_with(work=lambda agent, rng, budget, *_: _UPDATE_WORK * budget, atomic=True)
def plan_once(agent: Agent, rng: Rng, budget: int, progress: Records) -> int:
    made: int = agent.acting.spend_planning(agent, rng, budget)
    progress[0]["updates"] += made
    return made


@kernel_with(work=lambda agent, loop, pairs, *_: _UPDATE_WORK * len(pairs) * (loop.planning_steps + 4), atomic=True)
def learn_from_log(agent: Agent, loop: LoopState, pairs: Indices, successors: Indices, rewards: Floats) -> int:
    """Learn from logged transitions while there is room, and count them.

    They are not the agent's real steps, and none follows on from another, so each is an episode of its own.
    """
    for row in range(len(pairs)):
        if agent.model.is_full():
            return row
        observe(agent, loop.direct, pairs[row], successors[row], rewards[row], True)
        agent.seen.tally[0]["steps"] -= 1
        agent.seen.tally[0]["episodes"] -= 1
        agent.seen.last_tried[pairs[row]] -= 1
        budget = min(loop.planning_steps, 100)
        loop.progress[0]["updates"] += agent.acting.spend_planning(agent, loop.planning_rng, budget)
    return len(pairs)


@kernel_with(work=lambda agent, pairs: _UPDATE_WORK * len(pairs), atomic=True)
def rescore(agent: Agent, pairs: Indices) -> None:
    """Tell the search control of pairs whose values or targets were changed from outside the loop."""
    for pair in pairs:
        agent.search.observed(agent, pair)
