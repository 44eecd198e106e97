"""A party's table for a batch: the columns that the models use, read as they were in the study."""

from __future__ import annotations

import hashlib
import io
from dataclasses import replace
from functools import partial

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ppdm.client.entry.identifying import numbered
from ppdm.client.governance.enforcement import check_reading
from ppdm.client.governance.policy import Policy
from ppdm.client.scoring.trained import TrainedStudy
from ppdm.client.store.table_copy import SOURCE_DIGEST
from ppdm.client.store.workspace import Workspace
from ppdm.client.submission import Submission
from ppdm.common.basics import progress
from ppdm.common.basics.errors import InputError
from ppdm.common.basics.files import write_atomically
from ppdm.common.basics.names import find_column, quoted
from ppdm.common.data.dataset import Dataset
from ppdm.common.data.table import Table
from ppdm.common.data.table_file import write_table
from ppdm.common.model.options import ColumnRoles
from ppdm.common.protocol.scoring import ScoringPlan
from ppdm.readers.as_trained import Trained, as_trained, keeping_categories
from ppdm.readers.matchable import load_matchable
from ppdm.readers.people.roles import ROW_NUMBERS


def read(
    submission: Submission, trained: TrainedStudy, plan: ScoringPlan, policy: Policy
) -> Dataset:
    """Under the names that the columns had in the study. The others are not read."""
    options, config = submission.options.over(trained.options()), trained.workspace.record.config
    origin, known = submission.source, trained.known(plan)
    assert not isinstance(origin, Dataset)
    progress.step("Reading the table")
    roles = ColumnRoles(
        id=options.id,
        keep=tuple(known) or (options.id or ROW_NUMBERS,),
        categorical=tuple(name for name, each in known.items() if each.kind == "category"),
    )
    load = partial(load_matchable, origin, roles, match_on=config.match_on, lenient=True)
    dataset = keeping_categories(load, origin, options, {n: k.known for n, k in known.items()})
    if not isinstance(origin, pd.DataFrame):
        check_reading(policy, origin, options, dataset)
    found = {name: source for name in known if (source := find_column(name, dataset.features))}
    if absent := [name for name in trained.columns(plan) if name not in found]:
        raise InputError(
            f"The models of {config.name!r} need {quoted(absent)}, which this table lacks. Name "
            "each column as it was in the study."
        )
    if absent := [name for name in known if name not in found]:
        progress.warn(
            f"combined is left out, as it needs {quoted(absent)}, which this table lacks."
        )
    features, shared = {}, trained.columns(plan)
    for name, source in found.items():
        column, each = dataset.features[source], known[name]
        if name not in shared and each == Trained("number") and column.kind == "date":
            each = Trained("date")  # The private model does not tell the two apart.
        features[name] = as_trained(name, column, *each)
    return replace(dataset, features=Table(features, dataset.rows))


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


def check_unchanged(
    workspace: Workspace,
    submission: Submission,
    trained: TrainedStudy,
    plan: ScoringPlan,
    is_delivered: bool,
) -> None:
    """Old predictions must not pass for those of a new table."""
    record, path = workspace.record, workspace.folder / SOURCE_DIGEST
    if not path.exists() or submission.is_unattended:
        return
    again = replace(submission, options=submission.options.over(record.given_options))
    dataset = read(again, trained, plan.without({trained.party: record.held_back}), Policy())
    names = [name for name in record.table.all_columns if name in dataset.features]
    if digest_of(replace(dataset, features=dataset.features.select(names))) == path.read_text():
        return
    if is_delivered:
        raise InputError(
            f"The batch {record.config.batch!r} was scored from other people or values than this "
            "table's. Give this one a new --batch."
        )
    progress.warn("The table has changed. The batch goes on with the copy from its first run.")
