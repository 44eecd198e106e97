"""Rare values that arrive nearly true, in columns that nobody has marked sensitive."""

import numpy as np

from ppdm.common.data.table import Column, Numbers
from ppdm.measures.disclosure.sensitive_values import FEW_VALUES, SensitiveValues
from ppdm.measures.moments import sample_rows

RARE_SHARE = 0.25
_MIN_HOLDERS = 2
_GLANCE_ROWS = 2000


def rare_values_read(original: Column, undisguised: Column) -> float | None:
    """The highest disclosure of a rare value, where its own released cell is taken at its word.

    None where the column has no rare value. This needs no classifier, so it suits every column.
    """
    if is_continuous(original):
        return None
    values = SensitiveValues.of(original, undisguised)
    holders = values.holders()
    rare = (holders >= _MIN_HOLDERS) & (holders <= RARE_SHARE * len(original))
    return float(values.read_off()[rare].max()) if rare.any() else None


def is_continuous(column: Column) -> bool:
    """Neither a flag or code, nor mostly one value or missing. Interval risk covers it."""
    if not isinstance(column, Numbers):
        return False
    counts = np.unique(column.at(sample_rows(len(column), _GLANCE_ROWS)), return_counts=True)[1]
    return bool(len(counts) > FEW_VALUES + 1 and counts.max() < (1 - RARE_SHARE) * counts.sum())
