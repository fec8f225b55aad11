"""From a log to a policy, with an honest estimate of what it will earn."""

from .fitting import Fit, fit

__all__ = ["Fit", "fit"]
