"""Names for the array types that recur."""

from collections.abc import Hashable
from typing import Any, Protocol, TypeAlias, runtime_checkable

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.float64]
Flags: TypeAlias = NDArray[np.bool_]
# Stored indices are unsigned 32-bit: half the memory, and no test for a negative index in compiled code.
Indices: TypeAlias = NDArray[Any]
Records: TypeAlias = NDArray[Any]
Label: TypeAlias = Hashable

INDEX = np.uint32
NONE = -1
"""No pair, state or link."""
ENDLESS = 2**62
"""As a count of steps, episodes or simulations: no limit."""


@runtime_checkable
class ArrayLike(Protocol):
    """An array of NumPy's or another library's, or a pandas column."""

    def tolist(self) -> Any: ...


def python_scalar(value: Any) -> Any:
    """A NumPy scalar as Python's own. Anything else stays as it is."""
    return value.item() if isinstance(value, np.generic) else value
