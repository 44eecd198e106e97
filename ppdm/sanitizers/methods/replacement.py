"""Noise for categories: some cells are drawn again from their own column."""

import numpy as np
from numpy.random import Generator

from ppdm.common.data.table import Categories


def redraw(column: Categories, strength: float, rng: Generator) -> Categories:
    """Draw each known cell again with probability s/(1+s). It may draw its own value."""
    known = np.flatnonzero(~column.missing)
    if not len(known):
        return column
    # As many draws at every strength, so that one seed gives nested changes while tuning.
    chosen = rng.random(len(known)) < strength / (1 + strength)
    donors = rng.integers(len(known), size=len(known))
    codes = column.codes.copy()
    codes[known[chosen]] = column.codes[known[donors[chosen]]]
    return column.with_codes(codes)
