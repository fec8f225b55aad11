"""From a log to a policy, with an honest estimate of what it will earn."""

from .fitting import fit
from .result import Fit

__all__ = ["Fit", "fit"]
