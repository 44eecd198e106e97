"""The rows that a selector or classifier learns from, and how a large set is cut down."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import chain

import numpy as np

from ppdm.common.data.group_statistics import GroupStatistics
from ppdm.common.data.packing import PackedNumbers
from ppdm.common.data.split import class_weights
from ppdm.common.data.table import Categories, Column, Floats, Positions, Rows, Table
from ppdm.mining.denoising import Noise

_MAX_CELLS = 20_000_000
_KEPT_OF_A_RARE_CLASS = 20


@dataclass(frozen=True, eq=False)
class Examples:
    """Training rows, all of them labelled."""

    features: Table
    label: Categories
    balanced: bool = False
    min_leaf: int = 1
    group_statistics: GroupStatistics = field(default_factory=GroupStatistics)
    noise: Mapping[str, Noise] = field(default_factory=dict)
    """Each column's independent noise. CART and C4.5 allow for it."""
    one_scale: bool = False
    """The columns are components, whose sizes must stay in proportion."""

    @property
    def rows(self) -> int:
        return self.features.rows

    @cached_property
    def class_weights(self) -> Floats:
        return class_weights(self.label, balanced=self.balanced)

    @property
    def row_weights(self) -> Floats | None:
        return self.class_weights[self.label.codes] if self.balanced else None

    @property
    def classes_present(self) -> Positions:
        return np.flatnonzero(self.label.counts())

    def nothing_to_learn(self) -> str | None:
        """Why no model could beat a constant guess, where that is plain to see."""
        if len(self.classes_present) < 2:
            return "the training rows hold one class"
        shares = (self.group_statistics.shares.get(name, {}).values() for name in self.features)
        if not any(map(_varies, self.features.values())) and not any(map(np.ptp, chain(*shares))):
            return "no column varies among the training rows"
        return None

    def take(self, rows: Rows) -> Examples:
        return replace(
            self,
            features=self.features.take(rows),
            label=self.label.take(rows),
            group_statistics=self.group_statistics.take(rows),
        )

    def sample(self, most: int, *, evenly: bool = False) -> Examples:
        """A repeatable sample with every class: in proportion, or as `evenly` as they allow."""
        if self.rows <= most:
            return self
        counts = self.label.counts()
        floor = np.minimum(counts, min(_KEPT_OF_A_RARE_CLASS, most // len(counts)))
        quotas = _even_quotas(counts, most) if evenly else _fair_quotas(counts, floor, most)
        rng = np.random.default_rng(0)
        # The narrowest type lets numpy use its radix sort.
        order = np.argsort(self.label.codes.astype(np.min_scalar_type(len(counts))), kind="stable")
        by_class = np.split(order, np.cumsum(counts)[:-1])
        drawn = [
            rng.choice(rows, quota, replace=False)
            for rows, quota in zip(by_class, quotas, strict=True)
        ]
        return self.take(np.sort(np.concatenate(drawn)))


@dataclass(frozen=True)
class RowLimit:
    """How many rows a method can afford. The warning beforehand and the run both read it."""

    most: int

    def at(self, columns: int) -> int:
        return min(self.most, _MAX_CELLS // max(columns, 1))

    def apply(self, examples: Examples) -> tuple[Examples, str | None]:
        """The rows to learn from, and what to call them if they are not all."""
        sample = examples.sample(self.at(len(examples.features)), evenly=examples.balanced)
        if sample is examples:
            return examples, None
        return sample, f"fitted on a sample of {sample.rows:,} of {examples.rows:,} training rows"

    def forecast(self, rows: int, columns: int) -> str | None:
        limit = self.at(columns)
        if rows <= limit:
            return None
        condition = "" if limit == self.most else f", if it is given all {columns:,} columns"
        return f"will be fitted on a sample of {limit:,} training rows{condition}"


def joined(*remarks: str | None) -> str | None:
    return "; ".join(remark for remark in remarks if remark) or None


def _varies(column: Column) -> bool:
    if isinstance(column, PackedNumbers):
        levels, known = len(column.compact().levels), column.counts.sum()
        return bool(levels > 1 or 0 < known < len(column))
    cells = column.codes if isinstance(column, Categories) else column.values
    return bool((cells != cells[0]).any() and not column.missing.all())


def _fair_quotas(counts: Positions, floor: Positions, total: int) -> Positions:
    rest = counts - floor
    ends = np.cumsum(rest) * (total - floor.sum()) // rest.sum()
    return np.asarray(floor + np.diff(ends, prepend=0))


def _even_quotas(counts: Positions, total: int) -> Positions:
    quotas = np.zeros_like(counts)
    for done, code in enumerate(np.argsort(counts, kind="stable")):
        quotas[code] = min(counts[code], (total - quotas.sum()) // (len(counts) - done))
    return quotas
