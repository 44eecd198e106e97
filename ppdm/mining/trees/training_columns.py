"""Bring new rows to the columns and category codes that a tree was trained on."""

import numpy as np

from ppdm.common.data.table import Categories, Column, Table


def schema_of(features: Table) -> Table:
    """The columns' names, kinds and categories, with none of the rows."""
    # A column of nothing but missing values has no kind yet, so later it may hold anything.
    blank = {name: Categories.of([]) for name, c in features.numbers.items() if c.missing.all()}
    return features.take(np.empty(0, np.intp)).updated(blank)


def coded_like(table: Table, schema: Table) -> Table:
    """A category that training never saw gets the code after the last."""
    columns: dict[str, Column] = {}
    for name, trained in schema.items():
        column = columns[name] = table[name]
        if isinstance(trained, Categories) and isinstance(column, Categories):
            columns[name] = trained.with_codes(column.codes_in(trained.names, len(trained.names)))
    return Table(columns, table.rows)
