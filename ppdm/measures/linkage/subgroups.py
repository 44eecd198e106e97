"""The classes and categories whose own linkage is limited, as a mean can hide a minority's."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ppdm.common.data.dataset import Dataset
from ppdm.common.data.table import MISSING, Categories, Flags, Floats, Positions
from ppdm.common.model.metrics import Risk
from ppdm.common.model.options import DEFAULT_MAX_RISK, SUBGROUP_FACTOR
from ppdm.measures.levels import FEW_VALUES, levelled
from ppdm.measures.moments import sample_rows

MIN_CATEGORY = 30
_MAX_PER_COLUMN = 200
"""Beyond, categories of like size are measured together."""
_MAX_MEMBERS = 20_000
_GLANCE_ROWS = 2000


@dataclass(frozen=True, eq=False)
class Subgroup:
    column: str | None
    """None for a class of the label."""
    codes: NDArray[Any]
    code: int

    def holds(self, people: Positions) -> Flags:
        return np.asarray(self.codes[people] == self.code)

    @cached_property
    def members(self) -> Positions:
        """Of a large one, a fixed sample."""
        rows = np.flatnonzero(self.codes == self.code)
        return rows[sample_rows(len(rows), _MAX_MEMBERS)]


def subgroups_of(dataset: Dataset, ceiling: float | None = DEFAULT_MAX_RISK) -> list[Subgroup]:
    """Categories are dear to measure, so they are left out where no ceiling could bind them."""
    binds = SUBGROUP_FACTOR * (ceiling or 1) < 1
    return [*_classes(dataset), *(_categories(dataset) if binds else ())]


def with_most_exposed(risk: Risk, subgroups: Sequence[Subgroup], linkage: Floats) -> Risk:
    is_class = np.array([each.column is None for each in subgroups], bool)
    return risk.replace(
        most_exposed_class=max(linkage[is_class].tolist(), default=None),
        most_exposed_category=max(linkage[~is_class].tolist(), default=None),
    )


def _classes(dataset: Dataset) -> list[Subgroup]:
    """The people without a label are a class too, where they are as many as a category."""
    if (label := dataset.label) is None:
        return []
    codes = np.flatnonzero(label.counts()).tolist()
    if dataset.has_record is None and label.missing.sum() >= MIN_CATEGORY:
        codes.append(MISSING)
    return [Subgroup(None, label.codes, code) for code in codes]


def _categories(dataset: Dataset) -> Iterator[Subgroup]:
    """Each value of a flag or code counts too. A majority is never at over twice the mean."""
    glance = sample_rows(dataset.rows, _GLANCE_ROWS)
    codes: NDArray[Any]
    for name, column in dataset.features.items():
        if isinstance(column, Categories):
            codes, counts = column.codes, column.counts()
        elif len(np.unique(column.at(glance))) <= FEW_VALUES + 1:
            codes, counts = levelled(column).codes, levelled(column).counts[:-1]
        else:
            continue
        held = np.flatnonzero((counts >= MIN_CATEGORY) & (counts < dataset.rows / SUBGROUP_FACTOR))
        lots = min(len(held), _MAX_PER_COLUMN)
        lot_of = np.full(len(counts) + 1, MISSING, np.int16)
        lot_of[held[np.argsort(counts[held])]] = np.arange(len(held)) * lots // max(len(held), 1)
        in_lots = lot_of[codes]
        yield from (Subgroup(name, in_lots, lot) for lot in range(lots))
