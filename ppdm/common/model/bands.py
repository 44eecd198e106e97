"""How one column is cut into bands for a noisy count."""

from __future__ import annotations

from typing import Self

import numpy as np
from pydantic import NonNegativeFloat, NonNegativeInt

from ppdm.common.basics.frozen import Frozen
from ppdm.common.basics.names import qualified
from ppdm.common.data.table import Categories, Codes, Column, Kind

OTHER, MISSING = "(other)", "(missing)"


class Bands(Frozen):
    """The `named` bands come first. OTHER and MISSING follow, even if nobody is in them.

    At most one of `cuts`, `values` and `categories` is given. With none, the units are hidden: the
    column's party alone has them, under `source`.
    """

    party: str
    column: str
    kind: Kind
    named: NonNegativeInt
    cuts: tuple[float, ...] | None = None
    """Each starts a band."""
    values: tuple[float, ...] | None = None
    """For a number with few values: each is a band, from the lowest."""
    categories: tuple[str, ...] | None = None
    sizes: tuple[float, ...] = ()
    """Each band's noisy count, unclipped. Empty where nothing was counted."""
    variance: NonNegativeFloat = 0
    """Of the noise in each of `sizes`."""
    source: str = ""

    @property
    def name(self) -> str:
        return qualified(self.party, self.column)

    @property
    def width(self) -> int:
        return self.named + 2

    @property
    def other(self) -> int:
        return self.named

    @property
    def missing(self) -> int:
        return self.named + 1

    @property
    def is_hidden(self) -> bool:
        return self.cuts is None and self.values is None and self.categories is None

    def hidden(self) -> Self:
        return self.replace(cuts=None, values=None, categories=None)

    def codes(self, column: Column) -> Codes:
        """Each cell's band, which depends on that cell alone."""
        if isinstance(column, Categories):
            assert self.categories is not None
            codes = column.codes_in(self.categories, absent=self.other)
        elif self.values is not None:
            is_named = np.isin(column.values, self.values)
            codes = np.where(is_named, np.searchsorted(self.values, column.values), self.other)
        else:
            assert self.cuts is not None
            codes = np.searchsorted(self.cuts, column.values, "right")
        return np.where(column.missing, self.missing, codes).astype(np.int32)
