"""A party's table for a batch: the columns that the models use, read as they were in the study."""

from __future__ import annotations

import hashlib
import io
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ppdm.client.entry.identifying import check_identifiable, numbered
from ppdm.client.governance.enforcement import check_reading
from ppdm.client.governance.exclusion import admitted
from ppdm.client.governance.policy import Policy
from ppdm.client.scoring.scored import Scored
from ppdm.client.scoring.trained import TrainedStudy
from ppdm.client.store.workspace import SOURCE_DIGEST, Workspace
from ppdm.client.submission import Submission
from ppdm.common.basics import progress
from ppdm.common.basics.errors import InputError
from ppdm.common.basics.files import write_atomically
from ppdm.common.basics.names import find_column, quoted
from ppdm.common.data.dataset import Dataset
from ppdm.common.data.table import Table
from ppdm.common.data.table_file import write_table
from ppdm.common.model.options import ColumnRoles
from ppdm.common.model.study_config import StudyConfig
from ppdm.readers.as_trained import as_trained, keeping_categories, scale_in
from ppdm.readers.matchable import load_matchable
from ppdm.readers.people.roles import ROW_NUMBERS


def read(
    submission: Submission, earlier: TrainedStudy, columns: Sequence[str], policy: Policy
) -> Dataset:
    """Under the names that the columns had in the study. The others are not read."""
    options, kinds = submission.options.over(earlier.options()), earlier.sent.kinds
    match_on = earlier.workspace.record.config.match_on
    assert not isinstance(submission.source, Dataset)
    progress.step("Reading the table")
    roles = ColumnRoles(
        id=options.id,
        keep=tuple(columns) or (options.id or ROW_NUMBERS,),
        categorical=tuple(name for name in columns if kinds[name] == "category"),
    )
    origin, known = submission.source, earlier.categories(columns)
    load = partial(load_matchable, origin, roles, match_on=match_on, lenient=True)
    dataset = keeping_categories(load, origin, options, known)
    if not isinstance(submission.source, pd.DataFrame):
        check_reading(policy, submission.source, options, dataset)
    found = {name: find_column(name, dataset.features) for name in columns}
    if absent := [name for name in columns if found[name] is None]:
        raise InputError(
            f"The models of {earlier.workspace.record.config.name!r} need {quoted(absent)}, which "
            "this table lacks. Name each column as it was in the study."
        )
    own = earlier.some_rows().numbers if "number" in map(kinds.get, columns) else {}
    features = {
        name: as_trained(
            name,
            dataset.features[source],
            kinds[name],
            known.get(name, ()),
            scale_in(own.get(name)),
        )
        for name, source in found.items()
        if source is not None
    }
    return replace(dataset, features=Table(features, dataset.rows))


def admit(dataset: Dataset, policy: Policy, home: Path, config: StudyConfig) -> Dataset:
    """Less the people who opted out, and with IDs that can be matched."""
    dataset = admitted(policy, home, dataset, config.id_matching)
    check_identifiable(dataset, config, policy)
    return dataset


def digest_of(dataset: Dataset) -> str:
    """The same for the same people and values, in whichever order a database gives them."""
    dataset = numbered(dataset, "")
    ordered = dataset.take(pc.sort_indices(dataset.ids).to_numpy())
    assert ordered.ids is not None
    cells = io.BytesIO()
    write_table(cells, ordered.features)
    fields = (column.cells().fill_null("") for column in ordered.match_fields.values())
    texts = pa.concat_arrays([ordered.ids, *fields])
    ids = pa.LargeListArray.from_arrays([0, len(texts)], texts)
    joined = pc.binary_join(ids, pa.scalar("\0", pa.large_string()))[0]
    return hashlib.sha256(cells.getvalue() + joined.as_buffer().to_pybytes()).hexdigest()


def keep_digest(workspace: Workspace, digest: str) -> None:
    write_atomically(workspace.folder / SOURCE_DIGEST, digest.encode(), private=True)


def check_unchanged(workspace: Workspace, submission: Submission, earlier: TrainedStudy) -> None:
    """Old predictions must not pass for those of a new table."""
    record = workspace.record
    if not (workspace.folder / SOURCE_DIGEST).exists() or submission.is_unattended:
        return
    again = replace(submission, options=submission.options.over(record.given_options))
    if (
        digest_of(read(again, earlier, record.table.all_columns, Policy()))
        == (workspace.folder / SOURCE_DIGEST).read_text()
    ):
        return
    if Scored.is_stored(workspace) and Scored.load(workspace).is_delivered:
        raise InputError(
            f"The batch {record.config.batch!r} was scored from other people or values than this "
            "table's. Give this one a new --batch."
        )
    progress.warn("The table has changed. The batch goes on with the copy from its first run.")
