"""Cut a number into intervals that tell the classes apart, and measure what two columns share.

From Fayyad and Irani, "Multi-Interval Discretization of Continuous-Valued Attributes for
Classification Learning". Missing values are treated as in Hall's CFS, so that the figures
agree with Weka's.
"""

from dataclasses import dataclass
from math import log2

import numpy as np

from ppdm.common.basics.threads import on_all_cores
from ppdm.common.data.table import Categories, Codes, Column, Floats, Positions
from ppdm.mining.encoding import by_frequency
from ppdm.mining.examples import Examples, RowLimit

ROWS = RowLimit(200_000)
_TIE = 1e-12


@dataclass(frozen=True, eq=False)
class Levels:
    """A column as codes from 0 to `count` − 1, with `count` itself for a missing value."""

    codes: Codes
    count: int

    @classmethod
    def of(cls, column: Categories) -> "Levels":
        used, places = by_frequency(column)
        return cls(np.where(places < 0, np.int32(len(used)), places), len(used))

    def at_most(self, count: int) -> "Levels":
        """With the last levels, which for a category are the rarest, pooled into one."""
        if self.count <= count:
            return self
        missing = self.codes == self.count
        return Levels(np.where(missing, np.int32(count), np.minimum(self.codes, count - 1)), count)


def discretized(examples: Examples) -> tuple[list[Levels], Levels, str | None]:
    """The columns, the label, and a note if they come from a sample."""
    sample = examples.sample(ROWS.at(len(examples.features)))
    label = Levels.of(sample.label)

    def levels(column: Column) -> Levels:
        if isinstance(column, Categories):
            return Levels.of(column)
        known = ~column.missing
        cuts = mdl_cuts(column.values[known], label.codes[known])
        codes = np.where(known, np.searchsorted(cuts, column.values), len(cuts) + 1)
        return Levels(codes.astype(np.int32), len(cuts) + 1)

    note = f"The columns were scored on a sample of {sample.rows:,} training rows."
    columns = on_all_cores(levels, sample.features.values())
    return columns, label, None if sample is examples else note


def mdl_cuts(values: Floats, classes: Codes) -> Floats:
    """The highest value of each interval but the last."""
    distinct, place = np.unique(values, return_inverse=True)
    if len(distinct) < 2:
        return np.empty(0)
    width = int(classes.max()) + 1
    cells = np.bincount(classes * np.intp(len(distinct)) + place, minlength=width * len(distinct))
    running = np.cumsum(cells.reshape(width, -1), axis=1, dtype=np.int32)
    n_log_n = _n_log_n(np.arange(len(values) + 1.0))
    cuts, pending = [], [(0, len(distinct))]
    while pending:
        start, end = pending.pop()
        before = running[:, start - 1 : start] if start else 0
        cut = _accepted_cut(running[:, start:end] - before, n_log_n)
        if cut is not None:
            cuts.append(distinct[start + cut])
            pending += [(start, start + cut + 1), (start + cut + 1, end)]
    return np.sort(np.array(cuts, float))


def entropies(a: Levels, b: Levels) -> tuple[float, float, float]:
    """The entropy of each column and their mutual information, in bits."""
    cells = a.codes * np.intp(b.count + 1) + b.codes
    counts = np.bincount(cells, minlength=(a.count + 1) * (b.count + 1)).reshape(a.count + 1, -1)
    joint = _missing_shared_out(counts)
    if not joint.any():
        return 0.0, 0.0, 0.0
    of_a, of_b = _entropy(joint.sum(axis=1)), _entropy(joint.sum(axis=0))
    return of_a, of_b, max(of_a + of_b - _entropy(joint), 0.0)


def _accepted_cut(running: Codes, n_log_n: Floats) -> int | None:
    """The best place to cut, if it saves more bits than it takes to describe.

    `running` has a row for each class, with its count up to each distinct value.
    """
    running = running[running[:, -1] > 0]
    whole, left = running[:, -1:], running[:, :-1]
    if len(running) < 2 or not left.size:
        return None
    right = whole - left
    bits = sum(n_log_n[side.sum(axis=0)] - n_log_n[side].sum(axis=0) for side in (left, right))
    rows = int(whole.sum())
    cut = int(np.argmax(bits <= np.min(bits) + _TIE * rows))
    parts = (whole, left[:, cut], right[:, cut])
    of_whole, of_left, of_right = (np.count_nonzero(part) * _entropy(part) for part in parts)
    description = log2(left.shape[1]) + log2(3 ** len(whole) - 2) - (of_whole - of_left - of_right)
    return cut if rows * _entropy(whole) - np.take(bits, cut) > description else None


def _missing_shared_out(counts: Positions) -> Floats:
    """Deal the last row and column, which count missing values, among the rest by frequency."""
    known = counts[:-1, :-1].astype(float)
    if not known.any() or known.sum() == counts.sum():
        return known
    of_a, of_b = counts[:-1].sum(axis=1), counts[:, :-1].sum(axis=0)
    return np.asarray(
        known * (1 + counts[-1, -1] / known.sum())
        + np.outer(of_a / of_a.sum(), counts[-1, :-1])
        + np.outer(counts[:-1, -1], of_b / of_b.sum())
    )


def _entropy(counts: np.ndarray) -> float:
    shares = counts[counts > 0] / counts.sum()
    return float(-np.sum(shares * np.log2(shares)))


def _n_log_n(counts: Floats) -> Floats:
    return np.asarray(counts * np.log2(np.maximum(counts, 1)))
