"""Bands that are shown by name. No name tells of a rare category, or of an extreme value."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from ppdm.common.data.cells import moments_of, text_of
from ppdm.common.data.table import Categories, Codes, Column, Flags, Floats, Numbers

OTHER, MISSING = "(other)", "(missing)"
MAX_NAMED = 60
_FEW_VALUES = 10
_QUARTILES = 4


@dataclass(frozen=True, eq=False)
class Banded:
    codes: Codes
    names: tuple[str, ...]
    reference: int
    """A number's first band, or the commonest category."""


def named_bands(column: Column, min_people: int) -> Banded:
    """Only OTHER and MISSING can hold fewer than `min_people`, and they come last."""
    if isinstance(column, Categories):
        return _of_categories(column.compact(), min_people)
    known = column.values[~column.missing]
    values, counts = np.unique(known, return_counts=True)
    if len(values) > _FEW_VALUES and len(known) >= min_people:
        cuts = quantile_cuts(known, _QUARTILES, min_people)
        names = interval_names([_text(cut, column) for cut in cuts])
        return _with_the_rest(column, np.searchsorted(cuts, column.values), names, 0)
    common = values[counts >= min_people]
    codes = np.where(np.isin(column.values, common), np.searchsorted(common, column.values), -1)
    return _with_the_rest(column, codes, [_text(value, column) for value in common], 0)


def band_of_only(banded: Banded, people: Flags) -> tuple[int, int] | None:
    """The band that holds these people and nobody else, if there is one, and its size."""
    if not people.any():
        return None
    band = int(banded.codes[people.argmax()])
    return (band, int(people.sum())) if np.array_equal(banded.codes == band, people) else None


def quantile_cuts(values: Floats, bands: int, min_people: int) -> list[float]:
    """A value on a cut is in the band below it. A cut that leaves a band too thin is dropped."""
    ordered = np.sort(values)
    cuts: list[float] = []
    start = 0
    for band in range(1, bands if len(ordered) else 0):
        quantile = ordered[(len(ordered) - 1) * band // bands]
        end = int(np.searchsorted(ordered, quantile, "right"))
        if len(ordered) - end < min_people:  # A common top value gets a band of its own.
            end = int(np.searchsorted(ordered, quantile, "left")) if not cuts else start
        if min(end - start, len(ordered) - end) >= min_people:
            cuts.append(_roundest(float(ordered[end - 1]), float(ordered[end])))
            start = end
    return cuts


def interval_names(cuts: Sequence[str]) -> list[str]:
    """The outer bands are open, so neither the least nor the greatest value shows."""
    if not cuts:
        return ["any value"]
    inner = [f"over {low} to {high}" for low, high in pairwise(cuts)]
    return [f"up to {cuts[0]}", *inner, f"over {cuts[-1]}"]


def _of_categories(column: Categories, min_people: int) -> Banded:
    counts = np.where(np.isin(column.names, [OTHER, MISSING]), 0, column.counts())
    by_size = np.argsort(-counts, kind="stable")[:MAX_NAMED]
    # In the order of their names: an order by size would say something of hidden cells.
    named = np.sort(by_size[counts[by_size] >= min_people])
    names = [column.names[code] for code in named]
    reference = int(counts[named].argmax()) if names else 0
    return _with_the_rest(column, column.codes_in(names), names, reference)


def _with_the_rest(
    column: Column, codes: np.ndarray, names: Sequence[str], reference: int
) -> Banded:
    """`codes` is negative for a value that has no band of its own."""
    codes, listed = codes.astype(np.int32), list(names)
    for name, members in ((OTHER, (codes < 0) & ~column.missing), (MISSING, column.missing)):
        if members.any():
            codes[members] = len(listed)
            listed.append(name)
    return Banded(codes, tuple(listed), reference)


def _roundest(low: float, high: float) -> float:
    """The number of fewest digits from `low` up to, but not including, `high`."""
    if low <= 0 < high:
        return 0.0
    largest = math.floor(math.log10(max(abs(low), abs(high))))
    for places in range(-largest, 17 - largest):
        for near in (low, low / 2 + high / 2):
            if low <= (rounded := round(near, places)) < high:
                return rounded
    return low


def _text(value: float, column: Numbers) -> str:
    return text_of(moments_of(np.array([value])).tolist()[0] if column.is_date else value)
