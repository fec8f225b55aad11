"""Choosing each agent's settings on seeds of their own, so that those reported are free of the choice's luck."""

from collections import Counter
from typing import Any

import numpy as np

from ..runtime.errors import InputError
from .comparison import StoredRuns
from .design import described
from .grid import Entry

TUNING_MEASURES = ("total_reward", "policy_value")
_OFFSET = 1_000_000_000  # more than any comparison has runs


def tuning_seeds(seeds: range, runs: int) -> range:
    return range(seeds.start + _OFFSET, seeds.start + _OFFSET + runs)


def with_rivals(candidates: dict[str, Entry]) -> dict[str, Entry]:
    """Those that have to be tried, since their agent has several."""
    counts = Counter(entry.origin for entry in candidates.values())
    return {name: entry for name, entry in candidates.items() if counts[entry.origin] > 1}


def winners(
    entries: dict[str, Entry], candidates: dict[str, Entry], trial: StoredRuns | None, measure: str
) -> tuple[dict[str, Entry], dict[str, dict[str, Any]]]:
    """The entries with their best candidates' settings; and those of the settings that were tuned."""
    scores = dict.fromkeys(candidates, 0.0) | (
        {name: _score(trial, name, measure) for name in trial.agents} if trial else {}
    )
    chosen, tuned = {}, {}
    for name, entry in entries.items():
        rivals = [title for title, each in candidates.items() if each.origin == name and not np.isnan(scores[title])]
        if not rivals:
            failure = next((f" One failed: {each.error}" for each in (trial.failures if trial else ())), "")
            raise InputError(f"{name} cannot be tuned, since none of its settings gave a {measure}.{failure}")
        best = candidates[max(rivals, key=scores.__getitem__)]
        chosen[name] = entry._replace(agent=best.agent)
        if place := {key: value for key, value in best.place.items() if key not in entry.place}:
            tuned[name] = described(place)
    return chosen, tuned


def _score(trial: StoredRuns, agent: str, measure: str) -> float:
    """The mean at the end of a run, where higher is better. It is NaN if any run has failed."""
    finals = trial.samples(agent, measure)[:, -1]
    mean = float(finals.mean()) if len(finals) == trial.design["runs"] else np.nan
    return -mean if trial.design.get("minimize") else mean
