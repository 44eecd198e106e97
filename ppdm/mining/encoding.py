"""Turn a table into the matrix of numbers that most learners need.

A number becomes a standard score, once far outliers are pulled in; a missing one is the median and
a flag. A category becomes indicators, scaled so that two categories lie 1 apart. The rarest and
the unseen share one, and a missing category has its own.

In a generalized release each cell is uncertain. A row then becomes its expected position, and its
variance about that position (Ilavarasi and Sathiyabhama, equations 23 to 29).
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from ppdm.common.data.group_statistics import GroupStatistics
from ppdm.common.data.table import Categories, Codes, Floats, Numbers, Positions, Table
from ppdm.common.model.linear import Slope, Term
from ppdm.mining.examples import Examples

Matrix = NDArray[np.float32]

_MAX_CATEGORIES = 100
_MAX_CELLS = 60_000_000
_MAX_WIDTH = 4_000
_CELLS_PER_BATCH = 4_000_000
# So that two different categories lie 1 apart (equation 28).
_CATEGORY_HEIGHT = 0.5**0.5


def by_frequency(column: Categories) -> tuple[Positions, Codes]:
    """The codes in use, most common first, and each cell's place in that list (-1 if missing).

    Ties go by first appearance, since a release's category names are random.
    """
    known = np.flatnonzero(~column.missing)
    first = np.full(len(column.names), len(column))
    np.minimum.at(first, column.codes[known], known)
    counts = column.counts()
    order = np.lexsort((first, -counts))
    return order[: np.count_nonzero(counts)], column.look_up(np.argsort(order).astype(np.int32))


def common_names(column: Categories, shares: Mapping[str, Floats]) -> list[str]:
    """The categories in use, most common first, then any that only a group's shares mention."""
    names = [column.names[code] for code in by_frequency(column)[0]]
    mass = {name: float(share.sum()) for name, share in shares.items()}
    minor = [name for name in mass.keys() - set(names) if mass[name] > 0]
    return names + sorted(minor, key=lambda name: (-mass[name], shares[name].argmax(), name))


def chances(column: Categories, shares: Mapping[str, Floats], names: Sequence[str]) -> Floats:
    """Each row's chance of each name, of any other name, and of a missing value (equation 29)."""
    other, place = len(names), {name: index for index, name in enumerate(names)}
    found = np.zeros((len(column), other + 2), order="F")
    for name, share in shares.items():
        found[:, place.get(name, other)] += share
    # What the shares leave unsaid is the row's own cell, or else names too rare to have a share.
    # A missing value is -1, which is the last place.
    unsaid = column.look_up(
        [other if name in shares else place.get(name, other) for name in column.names]
    )
    found[np.arange(len(column)), unsaid] += (1 - found.sum(axis=1)).clip(0)
    return found


@dataclass(frozen=True, eq=False)
class Points:
    means: Matrix
    variances: Floats
    """Each row's expected squared distance from its own mean: 0 for an exact row."""


@dataclass(frozen=True)
class NumberCoding:
    """A standard score, with the median for a missing value, and a flag if training had any."""

    unit: float
    """Values are divided by this first, so that their squares stay in range."""
    low: float
    high: float
    median: float
    mean: float
    deviation: float
    flags_missing: bool

    @classmethod
    def fit(cls, column: Numbers, variances: Floats | None) -> NumberCoding:
        known = column.values[~column.missing]
        if not len(known):
            return cls(1.0, 0.0, 0.0, 0.0, 0.0, 1.0, False)
        unit = float(np.abs(known).max()) or 1.0
        known = known / unit
        first, median, last = np.quantile(known, [0.01, 0.5, 0.99], method="nearest").tolist()
        # Without fences, one wild value would squeeze all the others into a point.
        reach = (last - first) or float(np.ptp(known))
        low, high = first - reach, last + reach
        known = known.clip(low, high)
        within = 0.0 if variances is None else float(np.mean(variances / unit / unit))
        deviation = float(np.sqrt(known.var() + within)) if reach else 1.0
        missing = len(known) < len(column)
        return cls(unit, low, high, median, float(known.mean()), deviation, missing)

    @property
    def width(self) -> int:
        return 1 + self.flags_missing

    def scores(self, column: Numbers) -> Floats:
        with np.errstate(over="ignore"):
            values = np.where(column.missing, self.median, column.values / self.unit)
        return np.asarray((values.clip(self.low, self.high) - self.mean) / self.deviation)

    def score_variances(self, variances: Floats | None) -> Floats | float:
        if variances is None or self.low == self.high:
            return 0.0
        return np.asarray(np.square(np.sqrt(variances) / self.unit / self.deviation))

    def write(self, column: Numbers, variances: Floats | None, out: Matrix) -> Floats | float:
        out[:, 0] = self.scores(column)
        if self.flags_missing:
            out[:, 1] = column.missing
        return self.score_variances(variances)

    def term(self, name: str, coefficients: Floats) -> Term:
        missing = np.zeros((1, self.width), np.float32)
        self.write(Numbers(np.array([np.nan])), None, missing)
        slope = Slope(
            low=self.low * self.unit,
            high=self.high * self.unit,
            centre=self.mean * self.unit,
            per_unit=(coefficients[0] / self.deviation / self.unit).tolist(),
        )
        if_missing = (missing[0] @ coefficients).tolist()
        return Term(column=name, slope=slope, other=if_missing, missing=if_missing)


@dataclass(frozen=True)
class _CategoryCoding:
    """A place for each listed name, then one for all other names and one for a missing value."""

    names: tuple[str, ...]

    @property
    def width(self) -> int:
        return len(self.names) + 2

    def write(
        self, column: Categories, shares: Mapping[str, Floats] | None, out: Matrix
    ) -> Floats | float:
        if not shares:
            out[np.arange(len(out)), column.codes_in(self.names, len(self.names))] = (
                _CATEGORY_HEIGHT
            )
            return 0.0
        places = chances(column, shares, self.names)
        out[:] = places * _CATEGORY_HEIGHT
        return np.asarray(np.maximum(1 - np.square(places).sum(axis=1), 0) / 2)

    def term(self, name: str, coefficients: Floats) -> Term:
        *listed, other, missing = (coefficients * _CATEGORY_HEIGHT).tolist()
        categories = dict(zip(self.names, listed, strict=True))
        return Term(column=name, categories=categories, other=other, missing=missing)


class Encoder:
    """Learns its scales and categories from the training rows, and from nothing else."""

    def __init__(self, examples: Examples) -> None:
        features, group_statistics = examples.features, examples.group_statistics
        self._numbers = {
            name: NumberCoding.fit(column, group_statistics.variances.get(name))
            for name, column in features.numbers.items()
        }
        if examples.one_scale:
            widest = max(one.unit * one.deviation for one in self._numbers.values())
            self._numbers = {
                name: replace(one, deviation=widest / one.unit)
                for name, one in self._numbers.items()
            }
        names = {
            name: common_names(column, group_statistics.shares.get(name, {}))
            for name, column in features.categories.items()
        }
        self.width = sum(coding.width for coding in self._numbers.values())
        room = min(_MAX_CELLS // max(features.rows, 1), _MAX_WIDTH) - self.width
        most = _most_categories([len(listed) for listed in names.values()], room)
        self._categories = {name: _CategoryCoding(tuple(names[name][:most])) for name in names}
        self.width += sum(coding.width for coding in self._categories.values())
        pooled = sum(len(listed) > most for listed in names.values())
        self.remark = (
            f"categories beyond the {most} most common pooled in {pooled:,} of the columns"
            if pooled
            else None
        )

    def points(self, table: Table, group_statistics: GroupStatistics) -> Points:
        means = np.zeros((table.rows, self.width), np.float32, order="F")
        variances = np.zeros(table.rows)
        numbers, categories, start = table.numbers, table.categories, 0
        for name, number in self._numbers.items():
            out = means[:, start : start + number.width]
            variances += number.write(numbers[name], group_statistics.variances.get(name), out)
            start += number.width
        for name, category in self._categories.items():
            out = means[:, start : start + category.width]
            variances += category.write(categories[name], group_statistics.shares.get(name), out)
            start += category.width
        return Points(means, variances)

    def terms(self, coefficients: Floats) -> tuple[Term, ...]:
        """A linear function of the points, as one of the table's own columns."""
        codings: dict[str, NumberCoding | _CategoryCoding] = {**self._numbers, **self._categories}
        terms, start = [], 0
        for name, coding in codings.items():
            terms.append(coding.term(name, coefficients[start : start + coding.width]))
            start += coding.width
        return tuple(terms)

    def apply(
        self,
        work: Callable[[Points], Floats],
        table: Table,
        group_statistics: GroupStatistics,
        *,
        width: int = 0,
    ) -> Floats:
        """`work` on a batch of rows at a time. `width` is how many numbers it holds for a row."""
        step = max(_CELLS_PER_BATCH // max(self.width, width, 1), 1)
        batches = (slice(start, start + step) for start in range(0, table.rows, step))
        return np.concatenate(
            [work(self.points(table.take(rows), group_statistics.take(rows))) for rows in batches],
            dtype=np.float64,
        )


def _most_categories(sizes: list[int], room: int) -> int:
    """The highest cap on a column's categories at which all the columns fit in `room` places."""
    caps = np.arange(_MAX_CATEGORIES, 1, -1)
    fits = (np.minimum(np.array(sizes, int)[:, None], caps) + 2).sum(axis=0) <= room
    return int(caps[fits.argmax()]) if fits.any() else 2
