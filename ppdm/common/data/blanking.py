"""Erase rows from a stored table. They stay as empty rows, as other files count on the order."""

from pathlib import Path

import numpy as np

from ppdm.common.basics.files import replacing
from ppdm.common.data.table import MISSING, Categories, Column, Flags, Positions, Table
from ppdm.common.data.table_file import TableFile, write_table


def blank_rows(path: Path, rows: Positions) -> None:
    """A category or level that only these rows had goes too: `write_table` keeps those in use."""
    stored = TableFile(path)
    is_erased = np.zeros(stored.layout.rows, bool)
    is_erased[rows] = True
    columns = {name: _blanked(column, is_erased) for name, column in stored.read().items()}
    with replacing(path, private=True) as file:
        table = Table(columns, len(is_erased))
        write_table(file, table, stored.note, pack=stored.layout.is_packed)


def _blanked(column: Column, is_erased: Flags) -> Column:
    if isinstance(column, Categories):
        return column.with_codes(np.where(is_erased, MISSING, column.codes))
    return column.with_values(np.where(is_erased, np.nan, column.values))
