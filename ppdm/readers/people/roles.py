"""Match the column names in a party's flags to its table."""

import difflib
from collections.abc import Collection
from dataclasses import dataclass

from ppdm.common.basics.errors import InputError
from ppdm.common.basics.names import find_column, unknown
from ppdm.common.model.options import ColumnRoles
from ppdm.readers.formats.source import Wanted

DEFAULT_ID = "id"
ROW_NUMBERS = "row"
"""The ID column that a table without one is given."""


@dataclass(frozen=True)
class Cast:
    """The table's own names for the columns in each role."""

    id: str | None
    label: str | None
    features: tuple[str, ...]
    categorical: frozenset[str]
    sensitive: tuple[str, ...]
    numeric_label: bool = False

    @property
    def wanted(self) -> Wanted:
        text = [name for name in self.features if name in self.categorical]
        inferred = [name for name in self.features if name not in self.categorical]
        if self.label is not None:
            (inferred if self.numeric_label else text).append(self.label)
        return Wanted(
            inferred=tuple(inferred),
            text=tuple(text),
            id=self.id,
            label=self.label,
        )


def id_column(stated: str | None, names: Collection[str]) -> str | None:
    """The column that --id names, or else the one called "id", if there is one."""
    return find_column(DEFAULT_ID, names) if stated is None else stated


def cast_columns(
    names: Collection[str], roles: ColumnRoles, *, certain: bool, lenient: bool = False
) -> Cast:
    """`certain` says that the names are a header, and not a person's values."""

    def matched(flag: str, typed: tuple[str, ...]) -> set[str]:
        found = {name: find_column(name, names) for name in typed}
        for name, column in found.items():
            if column is None and (flag == "--id" or not lenient):
                raise absent_column(flag, name, names, certain)
        return {column for column in found.values() if column is not None}

    id_name = None if roles.id is None else matched("--id", (roles.id,)).pop()
    keep, drop = matched("--keep", roles.keep), matched("--drop", roles.drop)
    sensitive = matched("--sensitive", roles.sensitive)
    label = None if roles.label is None else find_column(roles.label, names)
    label = None if label in drop else label
    if id_name is not None and id_name == label:
        raise InputError(f"Column {label!r} cannot be both the ID and the label.")
    if both := sorted(keep & drop):
        raise InputError(f"Column {both[0]!r} is in both --keep and --drop. Choose one.")
    features = tuple(
        name
        for name in names
        if name not in (id_name, label) and name not in drop and (name in keep or not roles.keep)
    )
    return Cast(
        id_name,
        label,
        features,
        frozenset(matched("--categorical", roles.categorical)),
        tuple(name for name in (*features, label) if name is not None and name in sensitive),
        roles.numeric_label,
    )


def absent_column(flag: str, name: str, names: Collection[str], certain: bool) -> InputError:
    if certain:
        return InputError(f"{flag}: {unknown('column', name, names)}")
    if near := difflib.get_close_matches(name, names):
        return InputError(f"{flag}: {unknown('column', name, near)}")
    return InputError(
        f"{flag}: There is no column {name!r}. `ppdm inspect` lists the names. If the file has no "
        "header, give --header-row 0."
    )
