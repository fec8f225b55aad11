"""Many runs: seeds, grids, executors, storage and statistics."""

from .comparison import Comparison, load_comparison
from .running import compare

__all__ = ["Comparison", "compare", "load_comparison"]
