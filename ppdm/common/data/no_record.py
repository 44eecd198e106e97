"""People of a study whom an optional party lacks. Their rows are numbered on past its table."""

from collections.abc import Callable

import numpy as np

from ppdm.common.data.table import Categories, Column, Flags, Positions, Table

NO_RECORD = "no record"
ELSEWHERE = 2**30
"""A site numbers from here the people for whom another site speaks. It adds nothing for them."""


def with_no_record(read: Callable[[Positions], Table], rows: Positions, size: int) -> Table:
    """These rows of a table of this size. Past it, numbers are missing and categories say so."""
    has_record = rows < size
    if has_record.all():
        return read(rows)
    own = read(rows[has_record])
    return Table({name: _padded(column, has_record) for name, column in own.items()}, len(rows))


def _padded(column: Column, has_record: Flags) -> Column:
    if isinstance(column, Categories):
        names = tuple(sorted({*column.names, NO_RECORD}))
        codes = np.full(len(has_record), names.index(NO_RECORD), np.int32)
        codes[has_record] = column.codes_in(names)
        return Categories(codes, names)
    values = np.full(len(has_record), np.nan)
    values[has_record] = column.values
    return column.with_values(values)
