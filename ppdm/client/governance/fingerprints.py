"""What a party keeps of its table once the copy is deleted. None of it is an ID or a true row.

- Each matched person's pseudonym, in the study's order, to erase them and to notice a repeat.
- For each released column, digests over many people at once, to recognise it in a later table.
- For each, its distribution in groups of ten, which shows a later batch how much it varies.
"""

from __future__ import annotations

import hashlib
from collections.abc import Iterator
from typing import Literal

import numpy as np

from ppdm.client.governance.pseudonyms import People, Pseudonyms
from ppdm.client.store.workspace import Workspace
from ppdm.common.basics.documents import load_document
from ppdm.common.basics.files import replacing, write_atomically
from ppdm.common.basics.frozen import Frozen
from ppdm.common.data.disguise import RARE
from ppdm.common.data.table import Categories, Column, Flags, Positions, Table
from ppdm.common.data.table_file import TableFile, write_table

NOBODY = 0
"""The pseudonym of a row that was erased."""

ROWS_COMPARED = 1000
# With fewer people, two different columns could hold the same cells by chance.
MIN_COMPARED = 30
_BLOCK_ROWS, _MAX_BLOCKS = 64, 64
_REFERENCE_ROWS, _GROUP = 20_000, 10
_FILE, _REFERENCE = "remains.json", "reference.arrows"


class Remains(Frozen):
    format: Literal[1] = 1
    cells: dict[str, str]
    """By column, the digest of everyone's true cells, but for those `left_out`."""
    left_out: tuple[int, ...]
    """The places of people who were erased or had opted out, and so are in no later table."""
    fingerprints: tuple[tuple[str, ...], ...]
    """For each of `blocks`, those of the columns."""

    @classmethod
    def load(cls, workspace: Workspace) -> Remains:
        return load_document(cls, workspace.folder / _FILE)


def keep_remains(workspace: Workspace, is_excluded: Flags) -> None:
    """`is_excluded` has an entry for each matched person."""
    rows = workspace.copy.rows("matched")
    people = released_people(workspace)
    lists = People(workspace.home)
    lists.write(list_name(workspace), people)
    if len(scored := scored_at_home(workspace)):
        lists.write(list_name(workspace, at_home=True), _pseudonyms(workspace, scored))
    if workspace.record.release is None or not workspace.copy.is_whole:
        return
    table = workspace.copy.released_original(rows).features
    is_out = is_excluded | (people == NOBODY)
    remains = Remains(
        cells={name: cells_digest(column.take(~is_out)) for name, column in table.items()},
        left_out=np.flatnonzero(is_out).tolist(),
        fingerprints=[sorted(fingerprints(table.take(block))) for block in blocks(len(rows))],
    )
    write_atomically(workspace.folder / _FILE, remains.model_dump_json().encode(), private=True)
    sample = table.take(np.flatnonzero(~is_out)[:_REFERENCE_ROWS])
    with replacing(workspace.folder / _REFERENCE, private=True) as file:
        write_table(file, Table({name: _in_groups(column) for name, column in sample.items()}))


def list_name(workspace: Workspace, *, at_home: bool = False) -> str:
    return f"{'unlabelled' if at_home else 'study'}-{workspace.uid}"


def scored_at_home(workspace: Workspace) -> Positions:
    """Rows of the copy that a study only scored, as they had no label."""
    if workspace.record.config.kind != "plain" and workspace.copy.has_rows("scored"):
        return workspace.copy.rows("scored")
    return np.arange(0)


def released_people(workspace: Workspace) -> Pseudonyms:
    """The matched people, in the study's order, with or without the copy."""
    if not workspace.copy.has_ids:
        return People(workspace.home).read(list_name(workspace))
    return _pseudonyms(workspace, workspace.copy.rows("matched"))


def _pseudonyms(workspace: Workspace, rows: Positions) -> Pseudonyms:
    pseudonyms = People(workspace.home).pseudonyms(workspace.copy.ids(rows))
    return np.where(workspace.copy.is_present(rows), pseudonyms, NOBODY)


def reference_sample(workspace: Workspace) -> Table:
    """The released columns as they were. Without the copy, only their distributions are right."""
    if not workspace.copy.is_whole:
        return TableFile(workspace.folder / _REFERENCE).read()
    rows = workspace.copy.rows("matched")
    return workspace.copy.released_original(
        rows[~workspace.copy.is_erased(rows)][:_REFERENCE_ROWS]
    ).features


def blocks(people: int) -> Iterator[Positions]:
    """Places in the study's order. A later table may hold all of a small block, if not everyone."""
    if people >= MIN_COMPARED:
        yield np.arange(min(people, ROWS_COMPARED))
    for block in range(min(people // _BLOCK_ROWS, _MAX_BLOCKS)):
        yield np.arange(block * _BLOCK_ROWS, (block + 1) * _BLOCK_ROWS)


def cells_digest(column: Column) -> str:
    digest = hashlib.sha256(column.kind.encode())
    if isinstance(column, Categories):
        column = column.compact()
        digest.update(repr(column.names).encode() + column.codes.astype("<i4").tobytes())
    else:
        digest.update(np.where(column.missing, np.inf, column.values + 0.0).astype("<f8").tobytes())
    return digest.hexdigest()


def fingerprints(table: Table) -> set[str]:
    return set(filter(None, map(fingerprint, table.values())))


def fingerprint(column: Column) -> str | None:
    """Who has the same cell as whom: that holds under other units, names or types.

    None for a column that says too little to be recognised by it.
    """
    cells = column.codes if isinstance(column, Categories) else column.values
    _, first, place, counts = np.unique(
        cells, return_index=True, return_inverse=True, return_counts=True
    )
    if len(cells) - counts.max() < MIN_COMPARED // 2:
        return None
    # Where most cells are one of a kind, any two columns would match, so their order is compared.
    pattern = first[place] if len(counts) <= len(cells) // 2 else place
    return hashlib.sha256(pattern.astype("<i8").tobytes()).hexdigest()[:16]


def _in_groups(column: Column) -> Column:
    """Sorted, so that rows mean nothing, and with no value that is one person's alone."""
    if isinstance(column, Categories):
        counted = zip(column.names, column.counts(), strict=True)
        pooled = column.renamed([name if count >= _GROUP else RARE for name, count in counted])
        return pooled.with_codes(np.sort(pooled.codes))
    values = np.sort(column.values)
    known = values[: np.count_nonzero(~column.missing)]
    is_whole = np.array_equal(known, known.round())
    if len(known) < _GROUP:
        known[:] = np.nan
    else:
        for group in np.array_split(known, len(known) // _GROUP):
            group[:] = group.mean().round() if is_whole else group.mean()
    return column.with_values(values)
