"""Give each column that is wanted its type, judged over all of its cells.

Columns that are not wanted are never typed, so a fault in their cells stops nothing.
"""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ppdm.common.basics import limits
from ppdm.common.basics.errors import InputError
from ppdm.common.basics.names import quoted
from ppdm.common.data.cells import Texts, matches, texts_of
from ppdm.common.data.table import Numbers, Positions
from ppdm.readers.cells import missing_values
from ppdm.readers.cells.dates import is_all_digits
from ppdm.readers.cells.normalization import tidy, unguarded
from ppdm.readers.cells.places import place
from ppdm.readers.cells.plain import PlainNumbers
from ppdm.readers.formats.footers import ends_in_its_sum
from ppdm.readers.formats.source import Detected, RawColumn, RawTable, Source, Wanted
from ppdm.readers.inference.conventions import Conventions
from ppdm.readers.inference.placeholders import id_warnings, value_warnings
from ppdm.readers.inference.subtotals import subtotal_rows
from ppdm.readers.inference.text_columns import SpelledColumn

_MAX_FAULTS = 3


@dataclass(frozen=True, eq=False)
class TypedCells:
    columns: dict[str, Numbers | Texts]
    rows: int
    ids: pa.Array | None
    lines: Positions | None
    detected: Detected
    warnings: tuple[str, ...]


def read_typed(source: Source, wanted: Wanted, stated: Conventions) -> TypedCells:
    cells = source.read(wanted)
    if not cells.rows:
        raise InputError("It has no rows. Give a table with one row for each person.")
    subtotals = subtotal_rows(cells) if source.is_laid_out else np.empty(0, np.intp)
    if len(subtotals):
        source.warnings.append(f"Subtotals are skipped: {place(cells.lines, subtotals)}.")
    cells = cells.without(subtotals)
    columns = _Columns(source, cells, stated)
    if doubtful := columns.misjudged():
        columns.add(source.read(Wanted(text=doubtful)).without(subtotals).columns)
    typed, faults = {}, []
    for name in (*wanted.inferred, *wanted.text):
        try:
            typed[name] = columns.typed(name, wanted)
        except InputError as fault:
            faults.append(str(fault))
    if faults:
        more = len(faults) - _MAX_FAULTS
        rest = [f"There are faults in {more} more of the columns."] if more > 0 else []
        raise InputError("\n".join(faults[:_MAX_FAULTS] + rest))
    ids = None if cells.ids is None else columns.checked_ids(str(wanted.id), cells.ids)
    # Placeholders come first, as they do most harm and a long list of warnings is cut short.
    found = [] if ids is None else id_warnings(str(wanted.id), ids, cells.lines)
    for name, column in typed.items():
        found += value_warnings(name, column, cells.lines) if isinstance(column, Numbers) else []
    found += source.warnings + columns.warnings + columns.comma_warnings() + _totals(typed, cells)
    warnings = tuple(dict.fromkeys(found))
    detected = source.detected.replace(decimal=columns.file.mark)
    return TypedCells(typed, cells.rows, ids, cells.lines, detected, warnings)


def _totals(typed: dict[str, Numbers | Texts], cells: RawTable) -> list[str]:
    for name, column in typed.items():
        if isinstance(column, Numbers) and ends_in_its_sum(column.values):
            return [
                f"The last value of column {name!r} ({place(cells.lines, [cells.rows - 1])}) is "
                "the sum of those above it, and is read as a person's. If that row holds totals, "
                "remove it."
            ]
    return []


class _Columns:
    def __init__(self, source: Source, cells: RawTable, stated: Conventions) -> None:
        self.file = replace(
            stated, delimiter=source.detected.delimiter, is_laid_out=source.is_laid_out
        )
        self.warnings: list[str] = []
        self._source = source
        self._lines = cells.lines
        self._columns: dict[str, RawColumn | SpelledColumn] = {}
        self._declared: set[str] = set()
        self._with_commas: list[str] = []
        self.add(cells.columns)
        self.file = _with_evidence(self.file, self._columns.values())

    def add(self, columns: dict[str, RawColumn]) -> None:
        for name, column in columns.items():
            if isinstance(column, Texts) and not self._source.is_final(name):
                if (too_long := _too_long(column.spellings)) is not None:
                    raise self._long_cell(name, int(np.argmax(column.codes == too_long)))
                self._declared |= {name} if column.declared else set()
                self._columns[name] = SpelledColumn(name, column, self._lines, self.file)
            else:
                self._columns[name] = column

    def misjudged(self) -> tuple[str, ...]:
        """Columns that were read as plain numbers, and whose text must be seen after all."""
        usual = self.file.mark or ("." if self.file.delimiter == "," else None)
        return tuple(
            name
            for name, column in self._columns.items()
            if isinstance(column, PlainNumbers)
            and column.mark is not None
            and column.mark != usual
            and (self.file.stated_mark or not column.proven)
        )

    def typed(self, name: str, wanted: Wanted) -> Numbers | Texts:
        column, as_categories = self._columns.pop(name), name in wanted.text
        if isinstance(column, Texts):
            return column.without(missing_values.spelled(column.spellings, self.file.missing))
        if isinstance(column, PlainNumbers):
            self._with_commas += [name] * (column.mark == ",")
            column = Numbers(column.values)
        if isinstance(column, Numbers):
            if as_categories:
                return texts_of(self._without_stated_missing(column))
            if not self._may_be_dates(column):
                return self._finite(name, self._without_stated_missing(column))
            column = SpelledColumn(name, texts_of(column), self._lines, self.file)
        typed: Numbers | Texts
        # The label is named as in any other file, so that all who hold it agree.
        if self._source.is_text(name) and name != wanted.label:
            typed = column.as_text(self.file, may_be_dates=not as_categories)
        elif as_categories or name in self._declared:
            typed = column.categories(self.file)
        else:
            typed = column.inferred(self.file)
        self._with_commas += [name] * column.has_decimal_commas
        self.warnings += column.warnings
        if isinstance(typed, Texts):
            return typed
        return self._finite(name, self._without_stated_missing(typed))

    def comma_warnings(self) -> list[str]:
        if not self._with_commas or self.file.delimiter != "," or self.file.stated_mark:
            return []
        return [
            f"The commas in {quoted(self._with_commas)} are read as decimal marks. If they "
            "separate several answers, name the column in --categorical."
        ]

    def _may_be_dates(self, column: Numbers) -> bool:
        """With a format such as %Y%m%d."""
        stated = self.file.date_format
        return bool(stated and is_all_digits(stated) and not np.any(column.values % 1 > 0))

    def _without_stated_missing(self, column: Numbers) -> Numbers:
        if not self.file.missing:
            return column
        if column.is_date:
            absent = np.isin(np.floor(column.values), self.file.missing_days)
        else:
            absent = np.isin(column.values, self.file.missing_numbers)
        return Numbers(np.where(absent, np.nan, column.values), is_date=column.is_date)

    def _finite(self, name: str, column: Numbers) -> Numbers:
        if len(rows := np.flatnonzero(np.isinf(column.values))):
            raise InputError(
                f"Column {name!r} has an infinite value: {place(self._lines, rows)}. "
                "Correct it, or give --missing inf to read it as missing."
            )
        return column

    def checked_ids(self, name: str, cells: pa.Array) -> pa.Array:
        ids = unguarded(tidy(cells.fill_null("")))
        if (too_long := _too_long(ids)) is not None:
            raise self._long_cell(name, too_long)
        if pc.all(pc.ascii_is_decimal(ids)).as_py():
            return ids
        if len(rows := np.flatnonzero(matches(ids, r"\d([.,]\d+)?[eE]\+\d\d"))):
            raise InputError(
                f"The ID column {name!r} has been rounded to scientific notation, as spreadsheets "
                f"and R do with long numbers: {place(self._lines, rows)}. Export it again as text."
            )
        return ids

    def _long_cell(self, name: str, row: int) -> InputError:
        return InputError(
            f"The cell in column {name!r} on {place(self._lines, [row])} is longer than the limit "
            f"of {limits.MAX_CELL_LENGTH:,} characters. Shorten it, or give --drop {name!r}."
        )


def _too_long(texts: pa.Array) -> int | None:
    if (pc.max(pc.binary_length(texts)).as_py() or 0) <= limits.MAX_CELL_LENGTH:
        return None
    position = pc.index(pc.greater(pc.utf8_length(texts), limits.MAX_CELL_LENGTH), True).as_py()
    return int(position) if position >= 0 else None


def _with_evidence(
    stated: Conventions, columns: Iterable[RawColumn | SpelledColumn]
) -> Conventions:
    marks, writes_na = set(), False
    for column in columns:
        if isinstance(column, PlainNumbers):
            marks.add(column.mark if column.proven else None)
            writes_na |= column.has_na and not np.isnan(column.values).all()
        elif isinstance(column, SpelledColumn):
            marks.add(column.proven_mark)
            writes_na |= column.has_na_among_numbers
    marks.discard(None)
    return replace(stated, shown_mark=marks.pop() if len(marks) == 1 else None, writes_na=writes_na)
