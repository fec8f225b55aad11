"""Planning with a known model, with a true bound on the error."""

from .evaluation import evaluate
from .solution import Evaluation, Solution
from .solve import METHODS, solve
from .totals import UndefinedValueError

__all__ = ["METHODS", "Evaluation", "Solution", "UndefinedValueError", "evaluate", "solve"]
