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
from ppdm.common.data.cells import Texts, flags, matches, texts_of
from ppdm.common.data.table import Flags, Numbers, Positions
from ppdm.readers.cells.dates import is_all_digits
from ppdm.readers.cells.missing_values import one_of
from ppdm.readers.cells.normalization import tidy, unguarded
from ppdm.readers.cells.places import place
from ppdm.readers.cells.plain_numbers import PlainNumbers
from ppdm.readers.formats.source import Detected, RawColumn, Source, Wanted
from ppdm.readers.inference.conventions import Conventions
from ppdm.readers.inference.date_columns import with_serial_dates
from ppdm.readers.inference.notes import ColumnNotes
from ppdm.readers.inference.placeholders import (
    warn_of_placeholder_ids,
    warn_of_placeholders,
    without_negative_codes,
)
from ppdm.readers.inference.subtotals import subtotal_rows, total_warnings
from ppdm.readers.inference.text_columns import TextColumn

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
    # What may change a figure comes first, since a long list of warnings is cut short.
    urgent: list[str] = []
    notes = {name: ColumnNotes(name, cells.lines, source.warnings) for name in wanted.names}

    def prepared(raw: dict[str, RawColumn]) -> dict[str, RawColumn | TextColumn]:
        return {
            name: TextColumn(_short_enough(column, notes[name]), stated, notes[name])
            if isinstance(column, Texts) and not source.is_final(name)
            else column
            for name, column in raw.items()
        }

    columns = prepared(cells.columns)
    file = _with_evidence(stated, source, columns.values())
    if doubtful := tuple(name for name, each in columns.items() if _is_misjudged(each, file)):
        columns |= prepared(source.read(Wanted(text=doubtful)).without(subtotals).columns)
    typed, faults, with_commas = {}, [], []
    for name in (*wanted.inferred, *wanted.text):
        raw = columns.pop(name)
        try:
            column = _typed(raw, source, wanted, file, notes[name])
            if isinstance(column, Numbers):
                column = _checked(column, file, replace(notes[name], warnings=urgent))
            typed[name] = column
        except InputError as fault:
            faults.append(str(fault))
        if isinstance(raw, PlainNumbers | TextColumn) and raw.has_decimal_commas:
            with_commas.append(name)
    if faults:
        more = len(faults) - _MAX_FAULTS
        rest = [f"There are faults in {more} more of the columns."] if more > 0 else []
        raise InputError("\n".join(faults[:_MAX_FAULTS] + rest))
    if with_commas and file.delimiter == "," and not file.stated_mark:
        source.warnings.append(
            f"The commas in {quoted(with_commas)} are read as decimal marks. If they separate "
            "several answers, name the column in --categorical."
        )
    ids = None
    if wanted.id is not None:
        ids = _checked_ids(cells.ids, ColumnNotes(wanted.id, cells.lines, urgent))
    warnings = tuple(dict.fromkeys(urgent + source.warnings + total_warnings(typed, cells.lines)))
    detected = source.detected.replace(decimal=file.mark)
    return TypedCells(typed, cells.rows, ids, cells.lines, detected, warnings)


def _with_evidence(
    stated: Conventions, source: Source, columns: Iterable[RawColumn | TextColumn]
) -> Conventions:
    written = [each for each in columns if isinstance(each, PlainNumbers | TextColumn)]
    marks = {each.proven_mark for each in written} - {None}
    return replace(
        stated,
        delimiter=source.detected.delimiter,
        is_laid_out=source.is_laid_out,
        shown_mark=marks.pop() if len(marks) == 1 else None,
        writes_na=any(each.has_na_among_numbers for each in written),
    )


def _is_misjudged(column: RawColumn | TextColumn, file: Conventions) -> bool:
    """Whether it was read as plain numbers, and its text must be seen after all."""
    usual = file.mark or ("." if file.delimiter == "," else None)
    if not isinstance(column, PlainNumbers) or column.mark in (None, usual):
        return False
    return bool(file.stated_mark or not column.proven)


def _typed(
    column: RawColumn | TextColumn,
    source: Source,
    wanted: Wanted,
    file: Conventions,
    notes: ColumnNotes,
) -> Numbers | Texts:
    as_categories = notes.name in wanted.text
    if isinstance(column, Texts):
        return column.without(one_of(column.spellings, file.missing))
    if not isinstance(column, TextColumn):
        numbers = column if isinstance(column, Numbers) else Numbers(column.values)
        if as_categories:
            return texts_of(file.without_stated_missing(numbers))
        stated = file.date_format  # With one such as %Y%m%d, numbers may be dates.
        if not stated or not is_all_digits(stated) or np.any(numbers.values % 1 > 0):
            return numbers
        return TextColumn(texts_of(numbers), file, notes).inferred(file)
    # The label is named as in any other file, so that all who hold it agree.
    if source.is_text(notes.name) and notes.name != wanted.label:
        return column.as_text(file, may_be_dates=not as_categories)
    return column.categories(file) if as_categories or column.is_declared else column.inferred(file)


def _checked(column: Numbers, file: Conventions, notes: ColumnNotes) -> Numbers:
    column = file.without_stated_missing(column)
    if (infinite := np.isinf(column.values)).any():
        raise notes.refusal(
            f"has an infinite value: {notes.at(infinite)}. Correct it, or give --missing inf to "
            "read it as missing."
        )
    if file.finds_negative_codes and not column.is_date:
        column = without_negative_codes(column, notes)
    if file.finds_serial_dates and file.is_laid_out:
        column = file.without_stated_missing(with_serial_dates(column, notes))
    warn_of_placeholders(column, notes)
    return column


def _checked_ids(cells: pa.Array, notes: ColumnNotes) -> pa.Array:
    ids = unguarded(tidy(cells.fill_null("")))
    if (too_long := _too_long(ids)).any():
        raise _long_cell(too_long, notes)
    are_digits = pc.all(pc.ascii_is_decimal(ids)).as_py()
    if not are_digits and (rounded := matches(ids, r"\d([.,]\d+)?[eE]\+\d\d")).any():
        raise InputError(
            f"The ID column {notes.name!r} has been rounded to scientific notation, as spreadsheets"
            f" and R do with long numbers: {notes.at(rounded)}. Export it again as text."
        )
    warn_of_placeholder_ids(ids, notes)
    return ids


def _short_enough(texts: Texts, notes: ColumnNotes) -> Texts:
    if (too_long := _too_long(texts.spellings)).any():
        raise _long_cell(texts.per_row(too_long, False), notes)
    return texts


def _too_long(texts: pa.Array) -> Flags:
    return flags(pc.greater(pc.utf8_length(texts), limits.MAX_CELL_LENGTH))


def _long_cell(rows: Flags, notes: ColumnNotes) -> InputError:
    return notes.refusal(
        f"has a cell on {notes.at(rows)} that is longer than the limit of "
        f"{limits.MAX_CELL_LENGTH:,} characters. Shorten it, or give --drop {notes.name!r}."
    )
