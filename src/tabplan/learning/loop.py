"""The Dyna loop: act, observe, plan. Every agent is this loop with other parts."""

from typing import Any, NamedTuple

import numpy as np

from ..runtime.jit import inlined, kernel, usually
from ..runtime.rng import Rng
from ..runtime.types import NONE, Floats, Indices, Records
from .agent import UNCERTAIN, Agent


@inlined
def act(agent: Agent, state: int, rng: Rng) -> int:
    pair: int = agent.acting.act(agent, state, rng)
    if not agent.values.first_pair[state] <= pair < agent.values.first_pair[state + 1]:
        raise IndexError("the way of acting chose a pair that is not one of the state's")
    return pair


@inlined
def observe(agent: Agent, direct: bool, pair: int, successor: int, reward: float) -> None:
    """Learn from one real transition."""
    seen, tally = agent.seen, agent.seen.tally[0]
    if seen.visits[pair] == 0:
        agent.update.remember(agent, pair, agent.values.pair_state[pair])
    tally["steps"] += 1
    tally["scale"] = max(tally["scale"], abs(reward))
    seen.visits[pair] += 1
    seen.last_tried[pair] = tally["steps"]
    agent.model.record(pair, successor, reward)
    seen.note(pair, successor if agent.model.is_certain(pair) else UNCERTAIN, reward)
    if direct:
        agent.values.set(pair, agent.update.direct(agent, pair, successor, reward))
    agent.search.observed(agent, pair)
    agent.acting.observed(agent, pair)


@inlined
def plan(agent: Agent, rng: Rng, budget: int, updates: Indices) -> int:
    """Spend up to `budget` updates on simulated experience; return how many were made."""
    agent, done = agent.acting.planner(agent), 0
    while usually(done < budget):
        pair = agent.search.choose(agent, rng)
        if not 0 <= pair < len(agent.values.q):
            if pair == NONE:
                return done
            raise IndexError("the search control chose a pair that does not exist")
        agent.values.set(pair, agent.update.backup(agent, pair, rng))
        agent.search.updated(agent, pair)
        if not usually(len(updates) == 0):
            updates[pair] += 1
        done += 1
    return done


PROGRESS = np.dtype(
    [(name, np.int64) for name in ("state", "episode_steps", "episodes", "updates", "owed", "logged")]
    + [("episode_return", float), ("total_reward", float)]
)
EPISODE = np.dtype([("steps", np.int64), ("return", float), ("real_steps", np.int64), ("planning_updates", np.int64)])


class Life(NamedTuple):
    """What the loop needs beside the agent and the world. With the agent, it is all that a run depends on."""

    planning_steps: int
    direct: bool  # whether a real transition updates its pair, or is left to planning
    world_rng: Rng
    acting_rng: Rng
    planning_rng: Rng
    progress: Records  # (1,) PROGRESS. Between episodes the state is NONE
    log: Records  # EPISODE, for the episodes that have ended since the log was last emptied
    updates: Indices  # (pairs,) where planning updates fell; empty unless they are tracked


@inlined
def _step(agent: Agent, world: Any, life: Life, cut_at: int) -> None:
    now = life.progress[0]
    if now["state"] == NONE:
        now["state"], now["episode_steps"], now["episode_return"] = world.reset(life.world_rng), 0, 0.0
        agent.seen.began(now["state"])
    pair = act(agent, now["state"], life.acting_rng)
    successor, reward, cut = world.step(pair, life.world_rng)
    observe(agent, life.direct, pair, successor, reward)
    now["state"] = successor
    now["episode_steps"] += 1
    now["episode_return"] += reward
    now["total_reward"] += reward
    if cut or successor == len(agent.values.best) - 1 or 0 < cut_at <= now["episode_steps"]:
        entry = life.log[now["logged"]]
        entry["steps"], entry["return"] = now["episode_steps"], now["episode_return"]
        entry["real_steps"], entry["planning_updates"] = agent.seen.steps(), now["updates"]
        now["state"] = NONE
        now["episodes"] += 1
        now["logged"] += 1


@kernel
def live(agent: Agent, world: Any, life: Life, steps: int, episodes: int, cut_at: int, budget: int) -> bool:
    """Go on until `steps` or `episodes` is reached, and say so; or stop when the budget or storage runs out.

    Planning that the budget interrupts is owed, and comes first next time. So chunks change no result.
    """
    now = life.progress[0]
    while budget > 0:
        if now["owed"] == 0:
            if agent.seen.steps() >= steps or now["episodes"] >= episodes:
                return True
            if now["logged"] == len(life.log) or agent.model.is_full():
                return False
            _step(agent, world, life, cut_at)
            now["owed"] = life.planning_steps
        asked = min(now["owed"], budget)
        made = plan(agent, life.planning_rng, asked, life.updates)
        now["updates"] += made
        now["owed"] = now["owed"] - made if made == asked else 0
        budget -= made + 1
    return False


act_once, observe_once, plan_once = kernel(act), kernel(observe), kernel(plan)


@kernel
def replay(agent: Agent, life: Life, pairs: Indices, successors: Indices, rewards: Floats) -> int:
    """Learn from logged transitions while there is room, and count them. They are not the agent's real steps."""
    for row in range(len(pairs)):
        if agent.model.is_full():
            return row
        observe(agent, life.direct, pairs[row], successors[row], rewards[row])
        agent.seen.tally[0]["steps"] -= 1
        agent.seen.last_tried[pairs[row]] -= 1
        life.progress[0]["updates"] += plan(agent, life.planning_rng, min(life.planning_steps, 100), life.updates)
    return len(pairs)


@kernel
def announce(agent: Agent, state: int) -> None:
    """Tell the search control of a state's pairs, whose values were changed from outside the loop."""
    begin = agent.values.first_pair[state]
    for index in range(begin, begin + agent.seen.replayable[state]):
        agent.search.observed(agent, agent.seen.by_state[index])


@kernel
def announce_all(agent: Agent) -> None:
    """Tell the search control of every pair of a model that was not learned step by step."""
    for index in range(agent.seen.pair_count()):
        agent.search.observed(agent, agent.seen.recall(index))
