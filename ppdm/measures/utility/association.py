"""How strongly two columns go together, from 0 to 1, however their categories are numbered."""

import numpy as np
from numpy.typing import ArrayLike

from ppdm.common.data.packing import PackedNumbers
from ppdm.common.data.table import Categories, Codes, Column, Floats, Numbers, Positions


def association(a: Column, b: Column) -> float:
    """|Pearson's r|, the correlation ratio or Cramér's V, over the rows where both are known.

    Against two categories the correlation ratio is |r|. A constant column scores 0.
    """
    known = ~(a.missing | b.missing)
    if not known.any():
        return 0.0
    if not known.all():
        a, b = a.take(known), b.take(known)
    if isinstance(a, Categories):
        squared = (
            _cramers_v_squared(a.codes, b.codes)
            if isinstance(b, Categories)
            else _explained_share(b, a.codes)
        )
    elif isinstance(b, Categories):
        squared = _explained_share(a, b.codes)
    else:
        squared = _dot(_standardized(a.values), _standardized(b.values)) ** 2
    # Rounding hides the order of summation, so that equal columns tie.
    return round(float(np.sqrt(np.clip(squared, 0, 1))), 12)


def adjusted_association(column: Column, label: Categories) -> float:
    """The association, less what many categories or few known values reach by chance.

    A complete column of numbers, or of two categories, is the yardstick and keeps its association.
    """
    raw, known = association(column, label), ~(column.missing | label.missing)
    if not raw:
        return 0.0
    classes = np.count_nonzero((label if known.all() else label.take(known)).counts())
    groups = np.count_nonzero(column.take(known).counts()) if isinstance(column, Categories) else 2
    own = chance_chi_squared((groups - 1) * (classes - 1)) / (min(groups, classes) - 1)
    excess = own / np.count_nonzero(known) - chance_chi_squared(classes - 1) / np.count_nonzero(
        ~label.missing
    )
    if excess <= 0:
        return raw
    return round(float(np.sqrt((raw**2 - excess) / (1 - excess))), 12) if raw**2 > excess else 0.0


def chance_chi_squared(degrees_of_freedom: ArrayLike) -> Floats:
    """A chi-squared that unrelated columns seldom pass: three deviations above its mean."""
    freedom = np.maximum(degrees_of_freedom, 0)
    return np.asarray(freedom + 3 * np.sqrt(2 * freedom))


def _dot(a: Floats, b: Floats) -> float:
    # Not BLAS, whose threads would fight with the caller's.
    return float(np.einsum("i,i->", a, b))


def _standardized(values: Floats, counts: Positions | None = None) -> Floats:
    """Centred and of length 1, or all zeros for a constant."""
    low, high = values.min(), values.max()
    if low == high:
        return np.zeros(len(values))
    # Scaled first, as the squares of very large or small numbers are out of range.
    centred: Floats = values / max(abs(low), abs(high))
    centred -= np.average(centred, weights=counts)
    centred /= np.sqrt(_dot(centred, centred if counts is None else centred * counts)) or 1.0
    return centred


def _explained_share(column: Numbers, codes: Codes) -> float:
    if isinstance(column, PackedNumbers) and len(column) > (codes.max() + 1) * len(column.levels):
        shape = int(codes.max()) + 1, len(column.levels)
        counts = np.bincount(codes * shape[1] + column.cells, minlength=shape[0] * shape[1])
        groups, levels = np.nonzero(counts.reshape(shape))
        return _between_groups(column.levels[levels], groups, counts[counts > 0])
    return _between_groups(column.values, codes.astype(np.intp), None)


def _between_groups(values: Floats, groups: Positions, counts: Positions | None) -> float:
    """`counts` says how many rows each value stands for."""
    sizes = np.bincount(groups, counts)
    if np.count_nonzero(sizes) < 2:
        return 0.0
    standard = _standardized(values, counts)
    sums = np.bincount(groups, standard if counts is None else standard * counts)
    return float(np.sum(sums**2 / np.maximum(sizes, 1)))


def _cramers_v_squared(a: Codes, b: Codes) -> float:
    a_counts, b_counts = np.bincount(a), np.bincount(b)
    freedom = min(np.count_nonzero(a_counts), np.count_nonzero(b_counts)) - 1
    if freedom < 1:
        return 0.0
    pairs = a.astype(np.intp) * len(b_counts) + b
    if len(a_counts) * len(b_counts) <= 4 * len(pairs):
        counts = np.bincount(pairs)
        cells = np.flatnonzero(counts)
        counts = counts[cells]
    else:  # The full table would be far larger than the data.
        cells, counts = np.unique(pairs, return_counts=True)
    row, column = np.divmod(cells, len(b_counts))
    phi_squared = np.sum(counts / a_counts[row] * (counts / b_counts[column])) - 1
    # The square root would blow rounding error up to 1e-8.
    return float(phi_squared / freedom) if phi_squared > 1e-14 else 0.0
