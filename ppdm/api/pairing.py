"""A user's frames as the measures need them, and a release as the user's frame had it."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from ppdm.common.basics.errors import InputError
from ppdm.common.basics.names import match_column, quoted
from ppdm.common.data.dataset import Dataset
from ppdm.common.data.frames import (
    categories_from,
    names_of,
    table_from_frame,
    values_of,
    with_id_column,
)
from ppdm.common.data.table import Categories, Column, Floats, Numbers, Positions, Table
from ppdm.common.model.options import ColumnRoles
from ppdm.measures.linkage.category_transitions import CategoryTransitions
from ppdm.readers import load_dataset
from ppdm.readers.cells.dates import read_dates
from ppdm.readers.cells.numerals import Numerals


def dataset_of(frame: pd.DataFrame, roles: ColumnRoles) -> Dataset:
    names = _names(frame)
    if roles.label is not None:
        match_column(roles.label, names)
    dataset = load_dataset(frame, roles)
    if not dataset.features:
        raise InputError("The table has no column besides the label and the ID.")
    return dataset


def paired(
    original: pd.DataFrame, released: pd.DataFrame, roles: ColumnRoles
) -> tuple[Dataset, Table]:
    """The part of the original that was released, and the release in the same shape."""
    # Matched by position, a reordered copy would measure as safe.
    original, released = (with_id_column(_checked(f), roles.id) for f in (original, released))
    dataset, names = dataset_of(original, roles), _names(released)
    if extra := [name for name in names if name not in _names(original)]:
        raise InputError(
            f"The release has columns that the original lacks: {quoted(extra)}. "
            "Columns match by name, so rename or drop them."
        )
    cells = {name: series for name, (_, series) in zip(names, released.items(), strict=True)}
    if dataset.id_name in cells:
        own_ids = original.iloc[:, _names(original).index(dataset.id_name)]
        dataset = dataset.take(_rows_of(cells[dataset.id_name], own_ids))
    elif len(released) != len(original):
        raise InputError(
            f"The original has {len(original):,} rows and the release {len(released):,}. Rows "
            "match by position; to match them by a column that both have, name it as `id`."
        )
    dataset = _with_label_as_shown(dataset, cells)
    kept = dataset.features.select(name for name in dataset.features if name in cells)
    if not kept:
        raise InputError("The release has no column besides the label and the ID.")
    shown = {name: _as_kind_of(column, cells[name]) for name, column in kept.items()}
    return dataset.releasing_only(kept), Table(shown, dataset.rows)


def frame_like(frame: pd.DataFrame, original: Table, released: Table) -> pd.DataFrame:
    """A copy of the frame with the released columns in their places."""
    columns = {}
    for place, (name, (_, series)) in enumerate(zip(_names(frame), frame.items(), strict=True)):
        own = series.reset_index(drop=True)
        columns[place] = (
            _series_like(own, original[name], released[name]) if name in released else own
        )
    return pd.DataFrame(columns).set_axis(frame.columns, axis=1).set_axis(frame.index)


def _names(frame: Any) -> tuple[str, ...]:
    return names_of(_checked(frame))


def _checked(frame: Any) -> pd.DataFrame:
    if not isinstance(frame, pd.DataFrame):
        raise InputError(
            f"Give a pandas DataFrame, not {type(frame).__name__}. "
            "ppdm.read_table reads a file, and a release's frame is its `.table`."
        )
    return frame


def _rows_of(released_ids: pd.Series[Any], original_ids: pd.Series[Any]) -> Positions:
    known, wanted = categories_from(original_ids), categories_from(released_ids)
    for which, ids in (("original", known), ("release", wanted)):
        if ids.missing.any() or ids.counts().max(initial=0) > 1:
            raise InputError(f"The {which} has empty or repeated IDs. Give each row its own.")
    codes = wanted.codes_in(known.names)
    if unknown := np.count_nonzero(codes < 0):
        raise InputError(
            f"{unknown:,} of the release's IDs are not in the original. "
            "To match rows by position, drop the ID column from the release."
        )
    return _a_row_of_each(known)[codes]


def _with_label_as_shown(dataset: Dataset, cells: dict[str, pd.Series[Any]]) -> Dataset:
    """A label that was left out is no clue, and one that was changed is a column like any other."""
    if dataset.label is None:
        return dataset
    if dataset.label_name in cells:
        shown = categories_from(cells[dataset.label_name])
        same_missing = np.array_equal(shown.missing, dataset.label.missing)
        if same_missing and CategoryTransitions(dataset.label, shown).is_one_to_one:
            return dataset
    return replace(dataset, features=dataset.labelled(), label=None, label_name=None)


def _as_kind_of(original: Column, series: pd.Series[Any]) -> Column:
    if isinstance(original, Categories):
        return categories_from(series)
    (column,) = table_from_frame(series.to_frame()).values()
    if isinstance(column, Numbers):
        return column
    # Text in place of numbers. A range such as "30-39" tells as much as its members' mean.
    known = ~(original.missing | column.missing)
    codes, size = column.codes[known], len(column.names)
    members = np.bincount(codes, None, size).clip(1)
    means = np.bincount(codes, original.values[known], size) / members
    spelled = _spelled_values(column.names, means, are_dates=original.is_date)
    return Numbers(np.append(np.where(np.isfinite(spelled), spelled, means), np.nan)[column.codes])


def _spelled_values(names: tuple[str, ...], true: Floats, *, are_dates: bool) -> Floats:
    """NaN for what is no number or date. Of two readings, the attacker knows the nearer one."""
    spellings = pa.array([name.strip() for name in names], pa.large_string())
    readings = [pd.to_numeric(pd.Series(names, dtype=object), errors="coerce").to_numpy(float)]
    if are_dates:
        dates = read_dates(spellings)
        readings += [dates.day_first, dates.month_first]
    # Among ranges, "60-" is no negative number.
    elif (numerals := Numerals.of(spellings)).either.sum() > len(names) / 2:
        readings += [numerals.values(mark) for mark in ".,"]
    return min(readings, key=lambda read: (np.isnan(read).sum(), np.nansum(np.abs(read - true))))


def _series_like(series: pd.Series[Any], original: Column, released: Column) -> pd.Series[Any]:
    """The released cells, in the series' own type wherever they fit it."""
    if isinstance(original, Categories) and isinstance(released, Categories):
        codes = released.codes_in(original.names, absent=-2)
        if (codes == -2).any() or (released.missing.any() and not original.missing.any()):
            return pd.Series(values_of(released)).astype("str")
        return series.iloc[_a_row_of_each(original)[codes]].reset_index(drop=True)
    assert isinstance(original, Numbers) and isinstance(released, Numbers)
    if np.array_equal(original.values, released.values, equal_nan=True):
        return series
    cells: pd.Series[Any] = pd.Series(values_of(released))
    if released.is_date and isinstance(series.dtype, pd.DatetimeTZDtype):
        cells = cells.dt.tz_localize("UTC").dt.tz_convert(series.dtype.tz)
    return cells


def _a_row_of_each(column: Categories) -> Positions:
    """By code. The last entry is the row of a missing value."""
    rows = np.zeros(len(column.names) + 1, np.intp)
    rows[column.codes] = np.arange(len(column))
    return rows
