"""What every format gives the reader: names at once, and cells when they are asked for."""

from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import TypeAlias

import numpy as np
import pyarrow as pa

from ppdm.common.basics import limits
from ppdm.common.basics.errors import InputError, PpdmError
from ppdm.common.basics.frozen import Frozen
from ppdm.common.basics.names import find_column, unknown
from ppdm.common.data.cells import Texts
from ppdm.common.data.table import Numbers, Positions
from ppdm.readers.cells.normalization import tidy_text
from ppdm.readers.cells.plain_numbers import PlainNumbers

RawColumn: TypeAlias = Texts | Numbers | PlainNumbers


class Detected(Frozen):
    """How a file was read. None where the question does not arise."""

    format: str
    compression: str | None = None
    sheet: str | None = None
    table: str | None = None
    encoding: str | None = None
    delimiter: str | None = None
    decimal: str | None = None
    header_row: int | None = None


@dataclass(frozen=True)
class Wanted:
    inferred: tuple[str, ...] = ()
    text: tuple[str, ...] = ()
    id: str | None = None
    label: str | None = None
    """One of `text`."""

    @property
    def names(self) -> tuple[str, ...]:
        return (*self.inferred, *self.text, *(() if self.id is None else (self.id,)))


@dataclass(frozen=True, eq=False)
class RawTable:
    columns: dict[str, RawColumn]
    rows: int
    ids: pa.Array | None = None
    lines: Positions | None = None

    def without(self, rows: Positions) -> "RawTable":
        if not len(rows):
            return self
        kept = np.delete(np.arange(self.rows), rows)
        columns = {name: _taken(column, kept) for name, column in self.columns.items()}
        ids = None if self.ids is None else self.ids.take(kept)
        return RawTable(columns, len(kept), ids, None if self.lines is None else self.lines[kept])


def _taken(column: RawColumn, rows: Positions) -> RawColumn:
    if not isinstance(column, Texts):
        return replace(column, values=column.values[rows])
    taken = replace(column, codes=column.codes[rows])
    return taken.without(taken.counts() == 0)


class Source(ABC):
    is_laid_out = False
    """People arrange such a table for reading, so it may hold notes and subtotals."""
    takes: tuple[str, ...] = ()
    """Which it takes of the options that choose rows."""

    def __init__(self, names: Sequence[str], detected: Detected) -> None:
        self.names = checked_names(names)
        self.detected = detected
        self.warnings: list[str] = []
        self.header_is_certain = True
        """If not, the names may be a person's values, and no message lists them."""

    def is_final(self, name: str) -> bool:
        """Whether a column's text is to be taken exactly as it is."""
        return False

    def is_text(self, name: str) -> bool:
        """Whether the source declares that a column is text, even if it spells numbers."""
        return False

    @abstractmethod
    def read(self, wanted: Wanted) -> RawTable: ...


def check_size(rows: int, columns: int) -> None:
    for count, limit, what in (
        (columns, limits.MAX_COLUMNS, "columns"),
        (rows, limits.MAX_ROWS, "rows"),
        (rows * columns, limits.MAX_CELLS, "cells"),
    ):
        if count > limit:
            raise InputError(f"It has more {what} than the limit of {limit:,}. Export fewer.")


def checked_names(names: Sequence[str]) -> tuple[str, ...]:
    check_size(0, len(names))
    places = defaultdict(list)
    for position, name in enumerate(names, 1):
        if len(name) > limits.MAX_NAME_LENGTH:
            raise InputError(
                f"The name of column {position} is longer than the limit of "
                f"{limits.MAX_NAME_LENGTH:,} characters. Shorten it, or check --delimiter."
            )
        places[name].append(position)
    for first, *others in places.values():
        if others:
            raise InputError(
                f"Columns {first} and {others[0]} have the same name, and a duplicate name cannot "
                "be told apart. Rename one, or give --header-row (0 if there is no header)."
            )
    return tuple(names)


def column_name(heading: str, position: int) -> str:
    """A heading on one line, or a name such as "column3" where there is none."""
    parts = (tidy_text(part) for part in heading.splitlines())
    return " ".join(part for part in parts if part) or f"column{position + 1}"


def chosen_part(kind: str, stated: str, names: Sequence[str]) -> int:
    """The position of a sheet or table that is given by its name, or by its number from 1."""
    if (found := find_column(stated, dict.fromkeys(names))) is not None:
        return names.index(found)
    if stated.isdecimal() and 1 <= int(stated) <= len(names):
        return int(stated) - 1
    raise unknown(kind, stated, names)


@contextmanager
def damage_explained(kind: str) -> Iterator[None]:
    """Libraries fail on a damaged file in every way, and their messages may quote its cells."""
    try:
        yield
    except (PpdmError, MemoryError, KeyboardInterrupt, SystemExit):
        raise
    except NotImplementedError:
        raise InputError(
            f"This {kind} file uses a compression or a type that cannot be read. Export it again "
            "with the usual settings, or as CSV."
        ) from None
    except BaseException:  # A panic in Rust is not an Exception.
        raise InputError(
            f"This {kind} file is damaged or cut short. Copy or export it again."
        ) from None
