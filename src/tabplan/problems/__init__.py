"""Built-in problems, the readers of files, and the Gymnasium adapter."""

from .loader import BUILT_IN, load

__all__ = ["BUILT_IN", "load"]
