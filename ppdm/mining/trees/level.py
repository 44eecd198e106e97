"""The nodes that the grower works on at one time, with their rows."""

from typing import NamedTuple

from ppdm.common.basics.kernels import kernel_part
from ppdm.common.data.table import Floats, Positions
from ppdm.mining.trees.entries import CLASS_MASK, CLASS_SHIFT, POSITION_MASK, Entries


class Level(NamedTuple):
    """Node i owns the stretch from bounds[i] to bounds[i + 1] of each long array."""

    entries: Entries
    """By column, each stretch in rising order."""
    row_index: Entries
    """By position: an entry that has the row's number for its rank."""
    weights: Floats
    """By position, or by class where that is all that tells them apart."""
    by_class: bool
    bounds: Positions
    counts: Floats
    """By node and class."""


@kernel_part
def class_of(entry: int) -> int:
    return entry >> CLASS_SHIFT & CLASS_MASK


@kernel_part
def weight_index(entry: int, start: int, by_class: bool) -> int:
    """Where a level has the weight of an entry of the node that begins at `start`.

    Helpers of inner loops take no arrays, as counting references to one costs more than the loop.
    """
    return class_of(entry) if by_class else start + (entry & POSITION_MASK)
