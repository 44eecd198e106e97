"""What `ppdm inspect` finds: how a file is read, and what each column becomes. No cell is shown."""

import numpy as np
import pyarrow.compute as pc

from ppdm.common.basics import limits
from ppdm.common.basics.errors import InputError
from ppdm.common.basics.frozen import Frozen
from ppdm.common.basics.locations import Location
from ppdm.common.data.cells import Texts
from ppdm.common.data.dataset import Dataset
from ppdm.common.data.table import Kind, Numbers, Table
from ppdm.common.model.options import ColumnRoles, ReaderOptions
from ppdm.measures.disclosure.identifiers import find_identifiers
from ppdm.readers.formats.source import Detected
from ppdm.readers.loading import Loaded, load
from ppdm.readers.people.ids import matching_ids

_NO_ROLES = ColumnRoles()


class InspectedColumn(Frozen):
    name: str
    kind: Kind
    missing: int
    distinct: int
    is_id: bool = False
    identifier: str | None = None
    """Why it looks like a direct identifier, which would stop a release."""


class Inspection(Frozen):
    rows: int
    columns: tuple[InspectedColumn, ...]
    detected: Detected
    warnings: tuple[str, ...]


def inspect_file(
    path: Location, reader: ReaderOptions, roles: ColumnRoles = _NO_ROLES
) -> Inspection:
    loaded = load(path, roles, reader)
    cells, id_name = loaded.cells, loaded.cast.id
    columns, warnings = dict(cells.columns), list(cells.warnings)
    if id_name is not None:
        columns[id_name] = Texts.of(pc.if_else(pc.equal(cells.ids, ""), None, cells.ids))
        try:
            matching_ids(
                Dataset(Table({}), id_name=id_name, ids=cells.ids, lines=cells.lines), "exact"
            )
        except InputError as fault:
            warnings.append(str(fault))
    return Inspection(
        rows=cells.rows,
        columns=tuple(_inspect(n, columns[n], loaded) for n in loaded.names if n in columns),
        detected=cells.detected,
        warnings=tuple(warnings),
    )


def _inspect(name: str, column: Numbers | Texts, loaded: Loaded) -> InspectedColumn:
    kind: Kind = "category"
    if isinstance(column, Numbers):
        kind, missing = column.kind, column.missing
        distinct = len(np.unique(column.values[~missing]))
    else:
        missing, distinct = column.codes < 0, len(column.spellings)
    return InspectedColumn(
        name=name,
        kind=kind,
        missing=int(missing.sum()),
        distinct=distinct,
        is_id=name == loaded.cast.id,
        identifier=_identifier(name, column, loaded) if name in loaded.cast.features else None,
    )


def _identifier(name: str, column: Numbers | Texts, loaded: Loaded) -> str | None:
    if isinstance(column, Texts) and len(column.spellings) > limits.MAX_CATEGORIES:
        return "has more categories than the limit"
    alone = Table({name: column if isinstance(column, Numbers) else column.categories()})
    return find_identifiers(Dataset(alone, ids=loaded.cells.ids)).get(name)
