"""Equivalence classes: the rows that cannot be told apart. Missing is a value of its own."""

import numpy as np
import pandas as pd

from ppdm.common.data.table import Codes, Column, Numbers, Positions, Table

_MIXER = np.uint64(0x9E3779B97F4A7C15)


def equivalence_classes(table: Table) -> Positions:
    """Each row's class, numbered from 0 in order of first appearance."""
    # Rows are compared by a 64-bit digest. Even among ten million classes, the odds that any two
    # share one are three in a million.
    digest = np.zeros(table.rows, np.uint64)
    for column in table.values():
        if isinstance(column, Numbers):
            # Adding 0 turns -0 into 0, and NaN has many bit patterns.
            digest ^= np.where(column.missing, np.inf, column.values + 0.0).view(np.uint64)
        else:
            digest ^= column.codes.astype(np.uint64)
        for _ in range(2):
            digest ^= digest >> np.uint64(32)
            digest *= _MIXER
    return pd.factorize(digest)[0]


def value_codes(column: Column) -> tuple[Codes, int]:
    """Each cell's value as a position, and the position that stands for missing: the last one.

    Numbers are ranked from the smallest.
    """
    if isinstance(column, Numbers):
        ranks, values = pd.factorize(column.values, sort=True)
        codes, missing = ranks.astype(np.int32), len(values)
    else:
        codes, missing = column.codes, len(column.names)
    return np.where(codes < 0, missing, codes), missing
