"""The exponential function on a tile."""

import math

from minrisk.kernels.compiler import inline
from minrisk.kernels.tile import Tile, as_exponent, at_least, fma

# Adding this rounds to a whole number n, and leaves n + 1023, the exponent of 2^n, in the low bits.
_ROUNDER = 1.5 * 2.0**52 + 1023
_LOG_2_HIGH, _LOG_2_LOW = 0.6931471803691238, 1.9082149292705877e-10  # n * high is exact
_TAYLOR = tuple(1 / math.factorial(power) for power in range(12, -1, -1))


@inline
def exp(x: Tile) -> Tile:
    """e^x for float64 x up to 709, to a relative 1e-15; exactly 0 below -709."""
    x = at_least(x, -709.0)
    rounded = fma(x, 1 / math.log(2), _ROUNDER)
    n = rounded - _ROUNDER
    rest = fma(n, -_LOG_2_LOW, fma(n, -_LOG_2_HIGH, x))
    series = fma(rest, _TAYLOR[0], _TAYLOR[1])
    for power in range(2, len(_TAYLOR)):
        series = fma(series, rest, _TAYLOR[power])
    return series * as_exponent(rounded)
