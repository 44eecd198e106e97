"""Write each group's values as a range or a set, without naming any one person's cell.

A group's true minimum is one person's value, so whoever knows that value would know the group.
Ranges therefore end on a grid that the whole column shares, with at least k people between lines.
"""

import math
from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ppdm.common.data.cells import moments_of, text_of
from ppdm.common.data.disguise import RARE
from ppdm.common.data.table import MISSING, Categories, Flags, Floats, Numbers, Positions, Table
from ppdm.measures.anonymity.tally import Tally

ANY = "*"

_MAX_STEPS = 1000
_MAX_IN_SET = 100


def ranges_and_sets(original: Table, centres: Table, groups: Positions, k: int) -> Table:
    """Both tables have a row for each person. Where the centre is missing, so is the result."""
    written = {}
    for name, column in original.items():
        if column.missing.all():
            written[name] = Categories(np.full(original.rows, MISSING, np.int32), ())
            continue
        texts = (
            _ranges(column, groups, k) if isinstance(column, Numbers) else _sets(column, groups, k)
        )
        encoded = texts.dictionary_encode()
        codes = np.where(centres[name].missing, MISSING, encoded.indices.to_numpy()[groups])
        names = tuple(encoded.dictionary.to_pylist())
        written[name] = Categories(codes.astype(np.int32), names).compact()
    return Table(written, original.rows)


def _ranges(column: Numbers, groups: Positions, k: int) -> pa.Array:
    known = ~column.missing
    ranked = np.sort(column.values[known])
    starts = _step_starts(ranked, k)
    steps = np.searchsorted(ranked[starts], column.values[known], side="right") - 1
    lowest = np.full(groups.max() + 1, len(starts) - 1)
    highest = np.zeros(len(lowest), np.intp)
    np.minimum.at(lowest, groups[known], steps)
    np.maximum.at(highest, groups[known], steps)

    bottoms, tops = _edges(ranked, starts, k)
    if column.is_date:
        bottoms, tops = np.floor(bottoms), np.ceil(tops)
    low, high = _texts(bottoms, column).take(lowest), _texts(tops, column).take(highest)
    between = pc.binary_join_element_wise("[", low, ", ", high, "]", "")
    return pc.if_else(pc.equal(low, high), low, between)


def _step_starts(ranked: Floats, k: int) -> Positions:
    """Where each step of the grid begins. A step has k people or more, and splits no tie."""
    marks = ranked[:: max(k, len(ranked) // _MAX_STEPS)]
    candidates = np.union1d(np.searchsorted(ranked, marks), np.searchsorted(ranked, marks, "right"))
    starts = [0]
    for start in candidates.tolist():
        if starts[-1] + k <= start <= len(ranked) - k:
            starts.append(start)
    return np.array(starts)


def _edges(ranked: Floats, starts: Positions, k: int) -> tuple[Floats, Floats]:
    """Each step's ends: its extreme value if k people share that, else a round number beyond."""
    firsts, lasts = ranked[starts], ranked[np.append(starts[1:], len(ranked)) - 1]
    reach = np.where(lasts > firsts, lasts - firsts, np.maximum(np.abs(firsts), 1))
    floor = firsts[0] - reach[0]
    below = [max(floor, 0) if firsts[0] > 0 else floor, *lasts]
    above = [*firsts, lasts[-1] + reach[-1]]
    lines = np.array([_round_between(a, b) for a, b in zip(below, above, strict=True)])

    def shared(values: Floats) -> Flags:
        return np.searchsorted(ranked, values, "right") - np.searchsorted(ranked, values) >= k

    return np.where(shared(firsts), firsts, lines[:-1]), np.where(shared(lasts), lasts, lines[1:])


def _round_between(low: float, high: float) -> float:
    """The number with the fewest digits near the middle, strictly between the two."""
    middle = float(low + high) / 2
    coarsest = -math.ceil(math.log10(high - low)) - 1 if high > low else 0
    for digits in range(coarsest, coarsest + 5):
        if low < (rounded := round(middle, digits)) < high:
            return rounded
    return middle


def _texts(values: Floats, like: Numbers) -> pa.Array:
    listed: Sequence[object] = (moments_of(values) if like.is_date else values).tolist()
    return pa.array([text_of(value) for value in listed], pa.string())


def _sets(column: Categories, groups: Positions, k: int) -> pa.Array:
    """Categories with under k holders show as one, and not at all if that has under k too."""
    counts = column.counts()
    rare = np.array([name == RARE for name in column.names]) | (counts < k)
    pool = RARE if counts[rare].sum() >= k else None
    column = column.renamed([pool if rare[code] else n for code, n in enumerate(column.names)])
    known = ~column.missing
    tally = Tally.of(groups[known], column.codes[known], int(groups.max()) + 1)
    sizes = np.bincount(tally.group, minlength=tally.groups)
    listed = (sizes > 0) & (sizes <= _MAX_IN_SET)
    members = pa.ListArray.from_arrays(
        np.append(0, np.cumsum(sizes * listed)).astype(np.int32),
        pa.array(column.names, pa.string()).take(tally.value[listed[tally.group]]),
    )
    joined = pc.binary_join(members, " | ")
    braced = pc.if_else(sizes == 1, joined, pc.binary_join_element_wise("{", joined, "}", ""))
    return pc.if_else(listed, braced, ANY)
