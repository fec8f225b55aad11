"""Agents of format 2, turned into the contents of format 3."""

from typing import Any

import numpy as np

from .contents import Contents
from .rounds import COUNTERS

_FORMER_CURIOSITY = 0.5  # the default, which a file cannot tell from a choice


def migrated(header: dict[str, Any], old: Contents) -> Contents:
    """An `Auto` explored by turns then. It keeps all that it knows, and goes on with a round of exploration."""
    new = old | {"experience.episodes": old["run.episodes"]}
    if "acting.turn_ends_at" in old and "curiosity" in header["settings"]:
        if header["settings"]["curiosity"] == _FORMER_CURIOSITY:
            del header["settings"]["curiosity"]
        explored = int(old["experience.steps"] * header["settings"].get("curiosity", 0))
        new |= {f"acting.{name}": 0 for name in (*COUNTERS, "largest_value", "ending_tries")}
        new |= {"acting.steps_explored": explored, "acting.is_due": np.zeros(0, bool)}
        new["acting.state_values"] = np.zeros(0)  # the round sets them
    return new
