"""Rank swapping: exchange each number with another of nearby rank.

Herranz, Matwin, Nin and Torra, "Classifying Data from Protected Statistical Datasets", 2.2.2. It
does not hide which values occur: the largest salary is still there, in another row.

Under `p-distribution` the distance in rank is normal, with mean and deviation of half the window.
"""

import math
from typing import ClassVar, Literal

import numpy as np
from numpy.random import Generator
from pydantic import Field

from ppdm.common.basics.errors import PrivacyRefusal
from ppdm.common.basics.kernels import kernel
from ppdm.common.basics.threads import on_all_cores
from ppdm.common.data.dataset import Dataset
from ppdm.common.data.table import Categories, Column, Numbers, Positions, Table
from ppdm.sanitizers.base import Perturbed, Sanitizer, SearchRange
from ppdm.sanitizers.methods.replacement import redraw

_MAX_DRAWS = 32
_MAX_REDRAWN = 0.99


class RankSwap(Sanitizer):
    main_setting: ClassVar[str | None] = "window_percent"

    window_percent: float | None = Field(None, gt=0, le=100)
    variant: Literal["p-distribution", "uniform"] = "p-distribution"

    def search_range(self, dataset: Dataset) -> SearchRange:
        return SearchRange(max(_smallest_percent(dataset.rows), 1), 100)

    def perturb(self, dataset: Dataset, rng: Generator) -> Perturbed:
        if self.window_percent is None:
            raise ValueError("window_percent must be given or tuned before the method runs.")
        table = dataset.features
        window = int(self.window_percent * table.rows / 100 + 1e-9)
        if window < 1 and table.numbers:
            raise PrivacyRefusal(
                f"A window of {self.window_percent:g}% of {table.rows} rows holds no other row, so "
                "nothing would be swapped. The smallest window that changes anything is "
                f"window_percent={_smallest_percent(table.rows):g}."
            )
        redrawn = min(self.window_percent / 100, _MAX_REDRAWN)

        def change(job: tuple[Column, Generator]) -> Column:
            column, own_rng = job
            if isinstance(column, Categories):
                return redraw(column, redrawn / (1 - redrawn), own_rng)
            return _swapped(column, window, self.variant == "uniform", own_rng)

        own_rngs = map(np.random.default_rng, rng.integers(2**63, size=(len(table), 4)))
        changed = on_all_cores(change, zip(table.values(), own_rngs, strict=True))
        return Perturbed(Table(dict(zip(table, changed, strict=True)), table.rows))


def _smallest_percent(rows: int) -> float:
    """One row as a percentage, rounded up to three digits."""
    percent = 100 / max(rows, 1)
    scale = 10.0 ** (2 - math.floor(math.log10(percent)))
    return math.ceil(percent * scale - 1e-9) / scale


def _swapped(column: Numbers, window: int, uniform: bool, rng: Generator) -> Numbers:
    # Equal values are ranked at random, or the row order would say which of them moved.
    rows = rng.permutation(np.flatnonzero(~column.missing))
    shuffled = column.values[rows]
    order = np.argsort(shuffled)
    rising = shuffled[order]
    if (rising[1:] == rising[:-1]).any():  # The quick sort orders them differently on each CPU.
        order = np.argsort(shuffled, kind="stable")
    values = column.values.copy()
    values[rows[order]] = rising[partners(len(rows), window, uniform, rng)]
    return column.with_values(values)


@kernel
def partners(count: int, window: int, uniform: bool, rng: Generator) -> Positions:
    """The rank that each rank swaps with: from the lowest up, a higher one that is still free."""
    partner = np.arange(count)
    free = np.ones(count, np.bool_)
    for rank in range(count):
        if not free[rank]:
            continue
        room = count - 1 - rank
        reach = min(window, room) if uniform else room
        step = 0
        for _ in range(_MAX_DRAWS):
            if uniform:
                drawn = 1 + int(rng.random() * reach)
            else:
                drawn = math.ceil(window / 2 * (1 + rng.standard_normal()))
            if 0 < drawn <= reach and free[rank + drawn]:
                step = drawn
                break
        if step == 0:  # Among the highest ranks few are left, so take the nearest.
            step = 1
            while step <= reach and not free[rank + step]:
                step += 1
        if step <= reach:
            partner[rank], partner[rank + step] = rank + step, rank
            free[rank + step] = False
    return partner
