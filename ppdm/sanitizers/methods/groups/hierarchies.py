"""Generalization hierarchies in ARX's form: COLUMN.csv, with a line from each value to the root."""

from pathlib import Path

import numpy as np

from ppdm.common.basics import progress
from ppdm.common.basics.errors import InputError
from ppdm.common.basics.names import find_column
from ppdm.common.data.disguise import RARE
from ppdm.common.data.table import Categories, Codes, Table
from ppdm.readers.formats.delimited import text_rows

Lineage = tuple[str, ...]
"""A value, then its ancestors up to but without the root."""


def read_hierarchies(folder: Path | None, table: Table) -> dict[str, Codes]:
    """For each category column that has a file: by level, the node above each name and missing."""
    if folder is None:
        return {}
    try:
        files = sorted(p for p in folder.expanduser().iterdir() if p.suffix.lower() == ".csv")
    except OSError as error:
        raise InputError(
            f"hierarchies: cannot open the folder {folder}: {error.strerror}. "
            "Name a folder that holds a file COLUMN.csv for each column with a hierarchy."
        ) from None
    if not files:
        raise InputError(f"hierarchies: {folder} holds no file named COLUMN.csv.")
    categories = table.categories
    named = {name: file for file in files if (name := find_column(file.stem, table)) is not None}
    if not named:
        progress.warn(f"No file in {folder} is named after a column, so no hierarchy is used.")
    return {
        name: _ancestors(categories[name], _lineages(file), file)
        for name, file in named.items()
        if name in categories
    }


def _lineages(file: Path) -> dict[str, Lineage]:
    lines = _lines(file)
    if not lines or len({len(line) for line in lines}) > 1 or len(lines[0]) < 2:
        raise InputError(
            f"{file} is not a hierarchy. Every line needs the same number of fields, "
            "from the value itself to the root, such as: Bachelors;Higher education;*"
        )
    if len({line[-1] for line in lines}) == 1:
        lines = [line[:-1] for line in lines]
    lineages = {line[0]: line for line in lines}
    if len(lineages) < len(set(lines)):
        raise InputError(f"{file} gives a value two different parents. Keep one line for each.")
    return lineages


def _lines(file: Path) -> list[Lineage]:
    try:
        return list(map(tuple, text_rows(file)))
    except InputError as error:
        raise InputError(f"{file}: {error}") from None


def _ancestors(column: Categories, lineages: dict[str, Lineage], file: Path) -> Codes:
    used = (name for name, count in zip(column.names, column.counts(), strict=True) if count)
    if absent := sum(name not in lineages and name != RARE for name in used):
        raise InputError(f"{file} lacks {absent} of its column's values. Add a line for each.")
    height = len(next(iter(lineages.values())))
    ancestors = np.empty((height, len(column.names) + 1), np.int32)
    for level in range(height):
        # A node is known by its whole path, as two branches may each have an "Other".
        # Missing values and the pooled categories are branches of their own.
        paths = [lineages[name][level:] if name in lineages else name for name in column.names]
        nodes: dict[Lineage | str | None, int] = {}
        ancestors[level] = [nodes.setdefault(path, len(nodes)) for path in [*paths, None]]
    return ancestors
