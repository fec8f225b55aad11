"""Agents of format 1, which was a dump of the arrays inside them, turned into the contents of format 2."""

from typing import Any

import numpy as np

from ..mdp.space import owners, spans
from ..runtime.types import NONE
from .contents import Contents
from .predecessors import ranks_in_lists

MEMBERS = {"header.npy", "first_pair.npy", "agent.values.q.npy"}

_RENAMED = {
    "pair_action": "pairs.action",
    "paying_ends": "rewarded_terminals",
    "agent.gamma": "run.planning_discount",
    "life.updates": "run.updates_by_pair",
    "agent.values.q": "values.q",
    "agent.seen.visits": "experience.visits",
    "agent.seen.last_tried": "experience.last_tried",
    "agent.seen.closed": "experience.closed",
}
_PROGRESS = {"updates": "planning_updates", "owed": "planning_owed"}


def migrated(header: dict[str, Any], old: Contents) -> Contents:
    """`old` has each array under its path in the agent, such as `agent.values.q`."""
    new = {name: old[path] for path, name in _RENAMED.items() if path in old}
    first_pair = old["first_pair"].astype(np.int64)
    if first_pair[0] != 0 or first_pair[-1] != len(old["pair_action"]) or (np.diff(first_pair) < 0).any():
        raise ValueError("first_pair is out of range")
    new["pairs.state"] = owners(first_pair)
    new |= _run(header, old) | _experience(old)
    for role in "model", "search", "update", "acting":
        part = _under(old, f"agent.{role}")
        kind = header["settings"].get(role, "counts" if role == "model" else "auto")
        new |= _prefixed(role, _part(role, kind, part, len(header["states"])))
    return new


def _under(contents: Contents, path: str) -> Contents:
    return {name.removeprefix(f"{path}."): array for name, array in contents.items() if name.startswith(f"{path}.")}


def _prefixed(path: str, contents: Contents) -> Contents:
    return {f"{path}.{name}": array for name, array in contents.items()}


def _run(header: dict[str, Any], old: Contents) -> Contents:
    progress, closed = old["life.progress"][0], dict(header.get("shelved", ()))
    run = {_PROGRESS.get(name, name): progress[name] for name in progress.dtype.names}
    run |= {"between_episodes": header["between_episodes"], "discount_reviewed_at": header.get("reviewed_at", 0)}
    generators = {name: old[f"life.{name}_rng.state"][0] for name in ("world", "acting", "planning")}
    masked = {"closed.pair": np.array(list(closed), np.int64), "closed.values": np.array(list(closed.values()), float)}
    return _prefixed("run", run) | _prefixed("generators", generators) | masked


def _experience(old: Contents) -> Contents:
    seen = _under(old, "agent.seen")
    tally = seen["tally"][0]
    return {
        "experience.steps": tally["steps"],
        "experience.largest_reward": tally["scale"],
        "experience.pairs_met": seen["memories"]["pair"][: tally["pairs"]],
        "experience.starts": seen["starts"][: tally["starts"]],
        "experience.cumulative_start_weights": seen["start_weights"][1 : tally["starts"] + 1],
    }


def _part(role: str, kind: str, part: Contents, end: int) -> Contents:
    match role, kind:
        case "model", "counts" | "last" | "known":
            return _model(part, end)
        case "search", "prioritized" | "auto":
            return _prioritized(part)
        case "search", "trajectories":
            return {"longest_walk": part["longest"], "latest_pair": part["walk"][0], "steps_left": part["walk"][1]}
        case "update", "sample" if "reported.q" in part:
            return {"without_bonus.q": part["reported.q"]}
        case "acting", "auto":
            turn = dict(zip(("is_exploring", "turn_ends_at", "end_valued_at"), part["turn"]))
            table = {"values.q": part["values.q"], "end_value": part["values.best"][-1]}
            return turn | table | _prefixed("search", _prioritized(_under(part, "search")))
    return _with_queues(part)


def _with_queues(part: Contents) -> Contents:
    """Fields stay as they are, but for those of a `Heap`, whose places counted from 1 up to the size in place 0."""
    heaps = [name.removesuffix("places") for name in part if name.endswith(".places")]
    for heap in [heap for heap in heaps if {f"{heap}items", f"{heap}priorities"} <= part.keys()]:
        queued = slice(1, int(part[f"{heap}items"][0]) + 1)
        part = part | {f"{heap}{field}": part[f"{heap}{field}"][queued] for field in ("items", "priorities")}
    return part


def _prioritized(part: Contents) -> Contents:
    return _with_queues(part) | {
        "propagated_values": part["announced"][:-1],
        "propagated_end_value": part["announced"][-1],
    }


def _model(part: Contents, end: int) -> Contents:
    pairs = np.flatnonzero(part["history"]["size"])
    history, capacity = part["history"][pairs], len(part["outcomes"])
    if history["size"].sum() > capacity or max(part["first_link"].max(), part["outcomes"]["next"].max()) >= capacity:
        raise ValueError("the model is out of range")
    rows, begins = spans(history["begin"], history["size"])
    owner = owners(begins)
    outcomes, successors = part["outcomes"][rows], part["successor"][rows].astype(np.int64)
    return {
        "pair": pairs[owner],
        "next_state": np.where(successors == end, NONE, successors),
        "reward": outcomes["reward"],
        "probability": part["probability"][rows],
        # The count of a pair's only outcome was left behind by that of the pair.
        "count": np.where(history["size"][owner] == 1, history["count"][owner], outcomes["count"]),
        "first_reward": outcomes["anchor"],
        "window_count": outcomes["recent"],
        "predecessor_rank": ranks_in_lists(part["first_link"], part["outcomes"]["next"])[rows],
        "mean_reward": history["reward"],
        "change_evidence": history["evidence"],
        "room": history["room"],
    }
