"""The table that every algorithm works on: named columns of numbers or categories."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.float64]
Codes: TypeAlias = NDArray[np.int32]
Positions: TypeAlias = NDArray[np.intp]
Flags: TypeAlias = NDArray[np.bool_]
Rows: TypeAlias = NDArray[Any] | slice
Kind: TypeAlias = Literal["number", "date", "category"]

MISSING = -1


@dataclass(frozen=True, eq=False)
class Numbers:
    """Finite numbers, with NaN where missing. A date counts days from 1970-01-01."""

    values: Floats
    is_date: bool = False

    def __len__(self) -> int:
        return len(self.values)

    @property
    def kind(self) -> Kind:
        return "date" if self.is_date else "number"

    @property
    def missing(self) -> Flags:
        return np.isnan(self.values)

    def take(self, rows: Rows) -> Numbers:
        return self.with_values(self.values[rows])

    def at(self, rows: Rows) -> Floats:
        return self.take(rows).values

    def with_values(self, values: Floats) -> Numbers:
        return Numbers(values, self.is_date)

    def mapped(self, function: Callable[[Floats], Floats], *, is_date: bool = False) -> Numbers:
        """`function` works on each value alone, and leaves NaN as it is."""
        return Numbers(function(self.values), is_date)

    def ordered(self) -> Floats:
        """The known values, from the lowest."""
        ordered = np.sort(self.values)
        return ordered[: np.searchsorted(ordered, np.nan)]


@dataclass(frozen=True, eq=False)
class Categories:
    """Positions in `names`, or MISSING. Names are distinct; some may be unused."""

    codes: Codes
    names: tuple[str, ...]

    @classmethod
    def of(cls, cells: Iterable[str | None]) -> Categories:
        """From a short list of cells. Files and frames have faster ways in."""
        listed = list(cells)
        names = tuple(sorted({cell for cell in listed if cell is not None}))
        code_of: dict[str | None, int] = {name: code for code, name in enumerate(names)}
        return cls(np.array([code_of.get(cell, MISSING) for cell in listed], np.int32), names)

    def __len__(self) -> int:
        return len(self.codes)

    @property
    def kind(self) -> Kind:
        return "category"

    @property
    def missing(self) -> Flags:
        return self.codes < 0

    def counts(self) -> Positions:
        return np.bincount(self.codes + 1, minlength=len(self.names) + 1)[1:]

    def take(self, rows: Rows) -> Categories:
        return self.with_codes(self.codes[rows])

    def with_codes(self, codes: NDArray[np.integer[Any]]) -> Categories:
        return Categories(codes.astype(np.int32, copy=False), self.names)

    def renamed(self, new_names: Sequence[str | None]) -> Categories:
        """Give each name a new one. Equal new names merge, and None makes it missing."""
        renaming = Categories.of(new_names)
        return Categories(self.look_up(renaming.codes), renaming.names)

    def codes_in(self, names: Sequence[str], absent: int = MISSING) -> Codes:
        """Each cell's position in another list of names."""
        position = {name: code for code, name in enumerate(names)}
        return self.look_up([position.get(name, absent) for name in self.names])

    def look_up(self, per_name: Sequence[int] | Codes) -> Codes:
        """Each cell's entry in a list that has one for each name. Missing cells stay so."""
        # MISSING is -1, so it picks the entry added at the end.
        return np.append(np.asarray(per_name, np.int32), np.int32(MISSING))[self.codes]

    def compact(self) -> Categories:
        """The same cells with only the names in use, sorted, so row order leaves no trace."""
        used = self.counts() > 0
        return self.renamed([name if used[code] else None for code, name in enumerate(self.names)])


Column: TypeAlias = Numbers | Categories


class Table(Mapping[str, Column]):
    """Columns of one length, in order. Nothing changes a table or its arrays in place."""

    def __init__(self, columns: Mapping[str, Column], rows: int | None = None) -> None:
        self._columns = dict(columns)
        lengths = {len(column) for column in self._columns.values()}
        if rows is not None:
            lengths.add(rows)
        if len(lengths) > 1:
            raise ValueError("A table's columns must have one length.")
        self.rows = lengths.pop() if lengths else 0

    def __getitem__(self, name: str) -> Column:
        return self._columns[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._columns)

    def __len__(self) -> int:
        """The number of columns."""
        return len(self._columns)

    def __repr__(self) -> str:
        return f"Table({self.rows} rows, {len(self)} columns)"

    @property
    def numbers(self) -> dict[str, Numbers]:
        return {name: column for name, column in self.items() if isinstance(column, Numbers)}

    @property
    def categories(self) -> dict[str, Categories]:
        return {name: column for name, column in self.items() if isinstance(column, Categories)}

    def take(self, rows: Rows) -> Table:
        taken = {name: column.take(rows) for name, column in self.items()}
        return Table(taken, None if taken else len(np.empty(self.rows, bool)[rows]))

    def select(self, names: Iterable[str]) -> Table:
        return Table({name: self[name] for name in names}, self.rows)

    def followed_by(self, other: Table) -> Table:
        """These rows, then those of a table with the same columns."""
        columns = {name: _joined(column, other[name]) for name, column in self.items()}
        return Table(columns, self.rows + other.rows)

    def updated(self, columns: Mapping[str, Column]) -> Table:
        """Replace columns where they stand, and add new ones at the end."""
        return Table({**self._columns, **columns}, self.rows)


def _joined(first: Column, second: Column) -> Column:
    if isinstance(first, Numbers) and isinstance(second, Numbers):
        return first.with_values(np.concatenate([first.values, second.values]))
    assert isinstance(first, Categories) and isinstance(second, Categories)
    names = tuple(sorted({*first.names, *second.names}))
    return Categories(np.concatenate([first.codes_in(names), second.codes_in(names)]), names)
