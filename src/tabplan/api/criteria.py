"""What `solve` and `evaluate` share: the criterion that is asked for, and how well it has been met."""

import math
from typing import Any

import numpy as np

from ..mdp.costs import oriented
from ..mdp.problem import MDP
from ..mdp.unstored import Unstored
from ..runtime.errors import InputError, one_of
from ..runtime.types import Floats
from ..solvers.average import Average
from ..solvers.bounds import Answer
from ..solvers.job import Budget

_DIGITS_ENOUGH = 1e-7  # where rounding stops short of tol, this share of the largest value still converges


def is_average_criterion(criterion: str, gamma: float | None, horizon: int | None, final_values: Any) -> bool:
    if final_values is not None and horizon is None:
        raise InputError("final_values are what states are worth at the horizon, so they need a horizon.")
    is_average = one_of("criterion", criterion, ["discounted", "average"]) == "average"
    if is_average and (horizon is not None or gamma not in (None, 1)):
        raise InputError("the average criterion weighs all steps alike, for ever. It takes no horizon and no discount.")
    return is_average


def verdict(mdp: MDP, answer: Answer, next_values: Floats | None, tol: float) -> dict[str, Any]:
    """The fields of an `Evaluation`: the values in the user's terms, and how good they are."""
    bound, values = float(answer.error_bound), answer.values[:-1]
    within = f"every value is within {bound:.2g} of the truth" if bound < math.inf else "no bound is proved"
    if bound <= tol:
        converged, message = True, f"Converged: {within}."
    elif answer.out_of_budget:
        converged, message = False, f"Not converged: the budget ran out, and {within}."
    else:
        converged = bool(bound <= _DIGITS_ENOUGH * np.abs(values[np.isfinite(values)]).max(initial=0.01))
        message = f"{'Converged' if converged else 'Not converged'}: floating point allows no better, and {within}."
    shown = {"mdp": mdp, "values": oriented(mdp, values), "next_values": oriented(mdp, next_values)}
    return shown | {"error_bound": bound, "converged": converged, "message": message}


def average_verdict(mdp: MDP, found: Average, tol: float, budget: Budget, unknown: Any = False) -> dict[str, Any]:
    """The values are the gains."""
    answer = Answer(np.where(unknown, np.nan, found.gains), found.policy, found.error_bound, budget.spent())
    fields = verdict(mdp, answer, None, tol)
    bias = oriented(mdp, np.where(unknown, np.nan, found.bias)[:-1])
    message = fields["message"].replace("every value", "every gain")
    if isinstance(mdp.source, Unstored) and not fields["converged"]:
        message += " If the best gain differs between states, the model needs stored=True."
    elif np.isnan(found.bias).any():
        message += (
            " The process can take so long to settle that floating point cannot find the bias. The gain may then say "
            "little about any real length of time, and a discount or a horizon would say more."
        )
    return fields | {"message": message, "average": found, "bias": bias}
