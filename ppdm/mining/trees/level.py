"""The nodes that the grower works on at one time, with their rows."""

from typing import NamedTuple

from ppdm.common.kernels import kernel
from ppdm.common.table import Floats, Positions
from ppdm.mining.trees.entries import CLASS_MASK, CLASS_SHIFT, POSITION_MASK, Entries


class Level(NamedTuple):
    """Node i owns the stretch from bounds[i] to bounds[i + 1] of each long array."""

    entries: Entries
    """By column, each stretch in rising order."""
    roster: Entries
    """By position: an entry that has the row's number for its rank."""
    weights: Floats
    """By position. Empty when a row's weight is that of its class."""
    class_weights: Floats
    bounds: Positions
    counts: Floats
    """By node and class."""


@kernel
def class_of(entry: int) -> int:
    return entry >> CLASS_SHIFT & CLASS_MASK


@kernel
def weight_of(entry: int, weights: Floats, class_weights: Floats) -> float:
    """`weights` starts at the entry's node."""
    weight: float = (
        weights[entry & POSITION_MASK] if len(weights) else class_weights[class_of(entry)]
    )
    return weight
