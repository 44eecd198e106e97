"""A masked sum: each sender adds a mask to its words, and the masks add up to zero.

The words are unsigned and wrap around, so one sender's part is uniformly random, and so are all
parts but one together. The aggregator learns the totals alone.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, TypeVar, cast

import numpy as np
from numpy.typing import NDArray

from ppdm.common.data.table import Positions
from ppdm.secure.keys import StudyKey
from ppdm.secure.keystream import Keystream

Words = TypeVar("Words", bound=NDArray[np.unsignedinteger[Any]])
WORD = np.dtype("<u4")
"""Of a count, and of a sum of densities."""


class DoesNotAddUp(Exception):
    """The senders answered different queries, or under different keys."""


@dataclass(frozen=True)
class MaskedSum:
    """One sender's side of one sum."""

    key: StudyKey
    query: str
    """Names the sum within the study. The same name must never serve other words."""
    senders: tuple[str, ...]
    party: str

    def stream(self, purpose: str) -> Keystream:
        """The same at every party."""
        return Keystream(self.key.subkey("masked sums"), self.query, *self.senders, purpose)

    def masked(self, words: Words) -> Words:
        """Each pad is added by one sender and taken off by the next."""
        position, little_endian = self.senders.index(self.party), words.dtype.newbyteorder("<")
        own, previous = (
            self.stream(f"pad of {self.senders[each]}").words(words.size, little_endian)
            for each in (position, position - 1)
        )
        return cast(Words, words + (own - previous).reshape(words.shape))

    def shuffled_part(self, words: NDArray[np.uint32]) -> NDArray[np.uint32]:
        """In an order that no other sum has. A last word, 0, shows whether the masks cancel."""
        stream = self.stream("shuffle")
        order = ascending(stream.words(len(words)), lambda tied: stream.words(len(tied)))
        return self.masked(np.append(words.take(order), WORD.type(0)))


def total(parts: Iterable[Words]) -> Words:
    first, *others = parts
    result = first.copy()
    for other in others:
        np.add(result, other, out=result)
    return result


def shuffled_total(parts: Iterable[NDArray[np.uint32]]) -> NDArray[np.uint32]:
    sums = total(parts)
    if sums[-1]:
        raise DoesNotAddUp
    return sums[:-1]


def ascending(
    high: NDArray[np.uint64], low_of: Callable[[Positions], NDArray[np.uint64]]
) -> Positions:
    """The order of random 128-bit keys, whose low halves are asked for only where they may count.

    Sorting each key's leading bits above its row is several times faster than argsort.
    """
    row_bits = np.uint64(len(high).bit_length())
    keys = high >> row_bits << row_bits | np.arange(len(high), dtype=np.uint64)
    keys.sort()
    leading = keys >> row_bits
    order = (keys - (leading << row_bits)).view(np.intp)
    if len(ties := np.flatnonzero(leading[1:] == leading[:-1])):
        in_doubt = np.union1d(ties, ties + 1)
        tied = order[in_doubt]
        order[in_doubt] = tied[np.lexsort((low_of(tied), high[tied]))]
    return order
