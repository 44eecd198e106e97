"""The discrete Gaussian, sampled exactly from a keystream.

This is the sampler of Canonne, Kamath and Steinke, "The Discrete Gaussian for Differential
Privacy" (2020), on whole arrays. Every decision compares integers.
"""

from __future__ import annotations

import math
from fractions import Fraction
from statistics import NormalDist
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from ppdm.common.data.table import Flags
from ppdm.secure.keystream import Keystream

Integers: TypeAlias = NDArray[np.int64]

MAX_VARIANCE = 1e16
_AT_ONCE = 2**16


def discrete_gaussian(stream: Keystream, variance: float, size: int) -> Integers:
    """Independent integers x, each with a chance in proportion to exp(-x² / 2 variance).

    The variance is rounded up, by at most four millionths of itself or of 1.
    """
    scale, top, bottom = _rounded_up(variance)
    noise, filled = np.empty(size, np.int64), 0
    while filled < size:
        tried = _laplace(stream, scale, min(3 * (size - filled) + 16, _AT_ONCE))
        # The chance to keep x is exp(-(|x| - variance / scale)² / 2 variance).
        distance = np.abs(np.abs(tried) * bottom - top)
        square = (distance if distance.max(initial=0) < 2**31 else distance.astype(object)) ** 2
        divisor = 2 * scale * top * bottom
        whole, rest = (square // divisor).astype(np.int64), (square % divisor).astype(np.int64)
        is_kept, far = _exp_coins(stream, rest, divisor), np.flatnonzero(whole)
        is_kept[far] &= _geometric(stream, len(far)) >= whole[far]
        kept = tried[is_kept][: size - filled]
        noise[filled : filled + len(kept)] = kept
        filled += len(kept)
    return noise


def tail_bound(variance: float, chance: float) -> int:
    """An offset t such that |noise| > t with at most that chance.

    Both bounds are proven in the paper: P(noise > t) is at most exp(-(t + 1)² / 2 variance), and at
    most the chance that a continuous Gaussian of that variance exceeds t.
    """
    scale, top, bottom = _rounded_up(variance)
    deviation = math.sqrt(scale * top / bottom) * (1 + 1e-9)  # Covers the rounding of floats.
    return min(
        math.floor(deviation * math.sqrt(2 * math.log(2 / chance))),
        math.ceil(deviation * -NormalDist().inv_cdf(chance / 2)),
    )


def _rounded_up(variance: float) -> tuple[int, int, int]:
    """As scale * top / bottom, where the scale is just over the standard deviation."""
    if not 0 < variance <= MAX_VARIANCE:
        raise ValueError(f"The variance of noise must be over 0 and at most {MAX_VARIANCE:g}.")
    scale = math.isqrt(int(variance)) + 1
    bottom = -(-(2**20) // scale)
    return scale, math.ceil(Fraction(variance) * bottom / scale), bottom


def _laplace(stream: Keystream, scale: int, tries: int) -> Integers:
    """Up to `tries` integers x, each with a chance in proportion to exp(-|x| / scale)."""
    rest, is_negative = np.divmod(_uniform(stream, 2 * scale, tries), 2)
    is_kept = _exp_coins(stream, rest, scale)
    rest, is_negative = rest[is_kept], is_negative[is_kept]
    magnitude = rest + scale * _geometric(stream, len(rest))
    # Zero would come up under both signs.
    return np.asarray(np.where(is_negative, -magnitude, magnitude)[magnitude >= is_negative])


def _geometric(stream: Keystream, size: int) -> Integers:
    """Each is k or more with chance exp(-k): the runs of heads in one long row of coins."""
    heads = np.empty(0, bool)
    while (lacking := size - np.count_nonzero(~heads)) > 0:
        heads = np.append(heads, _exp_coins(stream, np.ones(lacking * 5 // 3 + 24, np.int64), 1))
    return np.diff(np.flatnonzero(~heads)[:size], prepend=-1) - 1


def _exp_coins(stream: Keystream, tops: Integers, bottom: int) -> Flags:
    """Each is true with chance exp(-top / bottom), where no top is over `bottom`."""
    heads, going, toss = np.ones(len(tops), bool), np.arange(len(tops)), 1
    while len(going):
        going = going[_uniform(stream, bottom * toss, len(going)) < tops[going]]
        toss += 1
        heads[going] = toss % 2
    return heads


def _uniform(stream: Keystream, bound: int, size: int) -> Integers:
    """From 0 to under `bound`. A word past the last whole multiple of it is drawn again."""
    drawn: Integers = (stream.words(size) // np.uint64((2**64 - 1) // bound)).view(np.int64)
    if len(over := np.flatnonzero(drawn.view(np.uint64) >= bound)):
        drawn[over] = _uniform(stream, bound, len(over))
    return drawn
