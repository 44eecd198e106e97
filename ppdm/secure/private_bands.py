"""Cut a column into bands with differential privacy, where neighbours differ in one cell.

The column is read only to make histograms, and each goes straight into `_noisy`. All else follows
from their noisy counts and from the number of rows, which is public.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from ppdm.common.data.table import Categories, Column, Floats, Numbers, Positions
from ppdm.common.model.bands import MAX_NAMED, MISSING, OTHER, Bands
from ppdm.common.model.queries import Banding
from ppdm.secure.cut_search import CutSearch
from ppdm.secure.keystream import Keystream
from ppdm.secure.noise import discrete_gaussian, tail_bound

_MAX_ROUNDS = 20


def private_bands(column: Column, query: Banding, stream: Keystream, min_people: int) -> Bands:
    """Costs `query.rho`, and `query.delta` too for a column of categories."""
    if isinstance(column, Categories):
        return _of_categories(column.compact(), query, stream, min_people)
    return _of_numbers(column, query, stream, min_people)


def naming_threshold(variance: float, delta: float, min_people: int) -> int:
    """A noisy count that a category of one person reaches with a chance of at most `delta`."""
    return max(min_people, 2 + tail_bound(variance, min(delta, 1)))


def _noisy(histogram: Positions, rho: float, stream: Keystream) -> Floats:
    """One person leaves one cell and enters another: a squared distance of 2, so this costs rho."""
    return (histogram + discrete_gaussian(stream, 1 / rho, len(histogram))).astype(np.float64)


def _of_categories(column: Categories, query: Banding, stream: Keystream, min_people: int) -> Bands:
    noisy = _noisy(np.append(column.counts(), column.missing.sum()), query.rho, stream)
    passed = np.flatnonzero(noisy[:-1] >= naming_threshold(1 / query.rho, query.delta, min_people))
    sizes = {column.names[code]: noisy[code] for code in passed}
    largest = sorted(sizes.keys() - {OTHER, MISSING}, key=lambda name: (-sizes[name], name))
    names = sorted(largest[: min(query.categories, MAX_NAMED)])
    named = [sizes[name] for name in names]
    other = len(column) - sum(named) - noisy[-1]
    bands = _bands(query, column, named=len(names), categories=names)
    return bands.replace(sizes=[*named, other, noisy[-1]], variance=1 / query.rho)


def _of_numbers(column: Numbers, query: Banding, stream: Keystream, min_people: int) -> Bands:
    """Each round counts the cells that the search chose from the rounds before it."""
    ordered, left = np.sort(column.values), query.rho  # The missing come last.
    search = CutSearch(len(column), query.bands, min_people, is_date=column.is_date)
    # A round is of little use if its noise is over a sixteenth of the people.
    least = min(query.rho / 4, (16 / max(len(column), 1)) ** 2)
    for _ in range(_MAX_ROUNDS):
        rho = max(left / 4, least) if left > 1.5 * least else left
        histogram = np.diff(np.searchsorted(ordered, search.edges), append=len(column))
        search.learn(_noisy(histogram, rho, stream), rho)
        left -= rho
        if not left or not search.refine():
            break
    values, cuts = search.values(), search.cuts()
    if values:
        bands = _bands(query, column, named=len(values), values=values)
    else:
        bands = _bands(query, column, named=len(cuts) + 1, cuts=cuts)
    if not left:
        return bands
    histogram = np.bincount(bands.codes(column.with_values(ordered)), minlength=bands.width)
    return bands.replace(sizes=_noisy(histogram, left, stream).tolist(), variance=1 / left)


def _bands(query: Banding, column: Column, **units: Any) -> Bands:
    return Bands(party=query.party, column=query.column, kind=column.kind, **units)
