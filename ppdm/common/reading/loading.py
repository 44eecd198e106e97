"""Read clean CSV files and DataFrames."""

from pathlib import Path

import numpy as np
import pandas as pd

from ppdm.common.frames import categories_from, names_of, table_from_frame, texts_from
from ppdm.common.holding import Holding
from ppdm.common.names import find_column, match_column
from ppdm.common.options import ColumnRoles, ReaderOptions


def column_names(path, options=ReaderOptions()):
    return tuple(pd.read_csv(path, nrows=0).columns)


def read_table(path, *, id=None, categorical=()):
    text = dict.fromkeys([id, *categorical], "str")
    return pd.read_csv(path, dtype=text, keep_default_na=False, na_values=["", "?"])


def load_holding(
    source: Path | pd.DataFrame,
    roles: ColumnRoles,
    options: ReaderOptions = ReaderOptions(),
    *,
    lenient: bool = False,
) -> Holding:
    in_memory = isinstance(source, pd.DataFrame)
    frame = source if in_memory else read_table(source, id=roles.id)
    names = names_of(frame)
    frame = frame.set_axis(names, axis=1)
    find = find_column if lenient else match_column
    keep, drop, categorical, sensitive = (
        [found for name in typed if (found := find(name, names))]
        for typed in (roles.keep, roles.drop, roles.categorical, roles.sensitive)
    )
    id_name = roles.id and match_column(roles.id, names)
    label = roles.label and find_column(roles.label, names)
    label = None if label in drop else label
    kept = [n for n in names if n not in (id_name, label, *drop) and (n in keep or not roles.keep)]
    return Holding(
        table_from_frame(frame[kept], categorical=[n for n in categorical if n in kept]),
        label,
        categories_from(frame[label]) if label else None,
        tuple(name for name in sensitive if name in kept or name == label),
        id_name,
        texts_from(frame[id_name]).cells().fill_null("") if id_name else None,
        None if in_memory else np.arange(len(frame)) + 2,
        names,
    )
