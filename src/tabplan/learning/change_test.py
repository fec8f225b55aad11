"""When a pair of the count model forgets its history.

To follow a world that changes, each pair weighs two forecasts of its next outcome: the frequencies of its
whole history, and those of a recent window. The product of their ratios is a test martingale, and the window
starts anew whenever that falls to 1, as in Page's CUSUM test. The pair forgets its history when the product
passes `EVIDENCE` x tries^2. That bar rises so fast that a world which stays the same is almost never
forgotten, however long the run.
"""

from typing import Any

from ..runtime.marks import inlined

EVIDENCE = 10.0


@inlined
def window_count(history: Any, outcome: Any) -> float:
    """An outcome's count is marked with its window, so starting a new window need not visit them all."""
    return float(outcome["recent"] * (outcome["window_number"] == history["window_number"]))


@inlined
def has_changed(history: Any, outcome: Any, is_new: bool) -> bool:
    """Weigh one more observation, of `outcome` unless it `is_new`."""
    # The window's forecast starts from the history's, with this many observations' weight.
    prior = max(history["size"] / 2, 1.0)
    ratio = 0.0 if is_new else window_count(history, outcome) / (outcome["count"] / history["count"])
    evidence = history["evidence"] * ((ratio + prior) / (history["window"] + prior))
    history["evidence"], history["window"] = max(evidence, 1.0), history["window"] * (evidence > 1)
    history["window_number"] += evidence <= 1
    return bool(history["evidence"] > 1 + EVIDENCE * (history["count"] * history["count"]))
