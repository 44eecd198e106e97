"""A masked sum: each party adds a mask to its integers, and the masks add up to zero.

The integers are unsigned and wrap around, so one party's upload is uniformly random, and so are
all uploads but one together. The aggregator learns the totals alone.
"""

from collections.abc import Callable, Iterable
from typing import Any, TypeVar, cast

import numpy as np
from numpy.typing import NDArray

Words = TypeVar("Words", bound=NDArray[np.unsignedinteger[Any]])


def masked(values: Words, pad_of: Callable[[int], bytes], position: int, parties: int) -> Words:
    """`pad_of` gives a party's pad. Each pad is added by that party and taken off by the next."""
    own, previous = (
        np.frombuffer(pad_of(each % parties), values.dtype.newbyteorder("<")).reshape(values.shape)
        for each in (position, position - 1)
    )
    return cast(Words, values + own - previous)


def total(uploads: Iterable[Words]) -> Words:
    first, *others = uploads
    result = first.copy()
    for other in others:
        np.add(result, other, out=result)
    return result
