"""Names for the arrays that pass between layers."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.float64]
Integers: TypeAlias = NDArray[np.int64]
Flags: TypeAlias = NDArray[np.bool_]
Labels: TypeAlias = NDArray[Any]
Numbers: TypeAlias = NDArray[Any]
"""A checked matrix of any real type and layout; blocks of it are converted as they are used."""
Data: TypeAlias = Any
"""What a user passes: an array, a list, a series or a data frame."""


def as_floats(values: Any) -> Floats:
    """The values as a kernel takes them: float64 in C order, copied only if need be."""
    return np.ascontiguousarray(values, dtype=np.float64)


def log(values: Any) -> Floats:
    """The logarithm, with log 0 = -inf as a matter of course."""
    with np.errstate(divide="ignore"):
        return np.asarray(np.log(values, dtype=np.float64))
