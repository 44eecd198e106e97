"""Disclosure risk as Herranz, Matwin, Nin and Torra define it in section 2.1.

It is for comparing with their tables. Its attacker is weaker than the one that a ceiling bounds.
"""

import numpy as np

from ppdm.common.data.table import Floats, Positions, Table
from ppdm.measures.linkage.matching import Candidates, Targets, linked_shares
from ppdm.measures.moments import sample_rows, summarise

MAX_TARGETS = 1000
MAX_STEPS = 20
_MAX_VALUES = 50_000
_ROWS_AT_ONCE = 8192


def disclosure_risk(original: Table, undisguised: Table) -> float | None:
    """The mean of linkage and interval disclosure over the numeric columns, if any has a value."""
    shown = undisguised.numbers
    pairs = [
        (column.values, shown[name].values)
        for name, column in original.numbers.items()
        if not column.missing.all()
    ]
    return (_linkage(pairs) + _interval(pairs)) / 2 if pairs else None


def _linkage(pairs: list[tuple[Floats, Floats]]) -> float:
    """Nearest neighbour on standardised columns, knowing the first 1, 2, … of them."""
    rows = len(pairs[0][0])
    before, after = np.empty((2, rows, len(pairs)))
    for i, (x, y) in enumerate(pairs):
        summary = summarise(x)
        for table, values in ((before, x), (after, y)):
            table[:, i] = np.nan_to_num((values - summary.mean) / np.sqrt(summary.variance or 1))
    # Stretched, so that the search's allowance for rounding does not tie close neighbours.
    before, after = before * 1e4, after * 1e4
    sizes = np.unique(np.linspace(1, len(pairs), MAX_STEPS).round().astype(np.intp))
    return float(np.mean([_nearest_is_own(before[:, :known], after[:, :known]) for known in sizes]))


def _nearest_is_own(before: Floats, after: Floats) -> float:
    def candidates(rows: Positions) -> Candidates:
        no_codes, one_key = np.zeros((len(rows), 0), np.int32), np.zeros(len(rows), np.uint64)
        return Candidates(rows, np.ascontiguousarray(after[rows]), no_codes, one_key)

    chosen = sample_rows(len(before), MAX_TARGETS)
    nothing = np.zeros((len(chosen), 0))
    points = np.ascontiguousarray(before[chosen])
    targets = Targets(points, nothing.astype(np.intp), nothing, np.zeros(0), candidates(chosen))
    pieces = np.array_split(np.arange(len(after)), -(-len(after) // _ROWS_AT_ONCE))
    return float(linked_shares(targets, map(candidates, pieces)).mean())


def _interval(pairs: list[tuple[Floats, Floats]]) -> float:
    """The share of values within 1% to 10% of their released value."""
    sample = sample_rows(len(pairs[0][0]), _MAX_VALUES)
    inside = known = 0
    for whole_x, whole_y in pairs:
        x, y = whole_x[sample], whole_y[sample]
        # Undoing a disguise can leave a 0 a hair off, where the interval has no width.
        errors = np.abs(x - y) - 1e-12 * np.sqrt(summarise(x).variance)
        inside += sum(int(np.count_nonzero(errors <= np.abs(y) * p / 100)) for p in range(1, 11))
        known += 10 * int(np.count_nonzero(~np.isnan(x)))
    return inside / max(known, 1)
