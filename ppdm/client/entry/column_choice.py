"""Which of a party's columns go into a study."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace

import pandas as pd

from ppdm.common.basics import progress
from ppdm.common.basics.errors import InputError
from ppdm.common.basics.locations import Location
from ppdm.common.basics.names import find_column, match_column, quoted
from ppdm.common.data.cells import texts_of
from ppdm.common.data.dataset import Dataset
from ppdm.common.data.frames import names_of
from ppdm.common.data.table import Table
from ppdm.common.model.options import PartyOptions
from ppdm.measures.disclosure.identifiers import refuse_identifiers
from ppdm.mining.labels import check_label
from ppdm.readers import column_names, id_column
from ppdm.readers.matchable import load_matchable


def read_for_study(
    path: Location | pd.DataFrame,
    options: PartyOptions,
    label: str | None,
    match_on: Sequence[str] = (),
    *,
    numeric_label: bool = False,
) -> Dataset:
    if options.id is None and not match_on:
        names = (
            names_of(path) if isinstance(path, pd.DataFrame) else column_names(path, options.reader)
        )
        if (found := id_column(None, names)) is None:
            raise InputError(
                "Name the column of people's IDs with --id. `ppdm inspect FILE` lists the columns."
            )
        options = options.replace(id=found)
    return load_matchable(
        path, options.roles(label, numeric_label=numeric_label), options, match_on
    )


def check_releasable(dataset: Dataset, options: PartyOptions) -> None:
    if dataset.label is None and not dataset.features:
        raise InputError("No column is left to release. Check --keep and --drop.")
    if dataset.label_name is not None and dataset.label is not None:
        # It leaves as it is, and the study file names it, so it must be no more than a class.
        check_label(dataset.label_name, dataset.label)
    refuse_identifiers(dataset, options.keep)
    for name in options.sensitive:
        if not any(find_column(n, dataset.protected) for n in options.with_summaries((name,))):
            progress.warn(
                f"{name!r} is marked sensitive but left out, so it is not read. Other columns may "
                "give it away, and that is neither measured nor limited."
            )


def select_columns(dataset: Dataset, options: PartyOptions) -> Dataset:
    """The stored copy under the options as they are now, which may have changed since."""

    def columns(typed: Iterable[str]) -> set[str]:
        return {match_column(name, dataset.all_columns) for name in typed}

    keep, categorical = columns(options.keep), columns(options.categorical)
    drop = columns(options.with_summaries(options.drop))
    if dataset.label_name in drop:
        raise InputError("The study counts on this party's label now, so it cannot be dropped.")
    if absent := keep - drop - {*dataset.features, dataset.id_name, dataset.label_name}:
        raise InputError(f"The copy that the first submit took leaves out {quoted(absent)}.")
    names = [name for name in dataset.features if name not in drop and (name in keep or not keep)]
    sensitive = columns(options.with_summaries(options.sensitive)) & {*dataset.labelled()}
    marked = tuple(name for name in dataset.all_columns if name in sensitive)
    features = as_categories(dataset.features, categorical)
    return replace(dataset, features=features, sensitive=marked).releasing_only(names)


def as_categories(table: Table, names: Collection[str]) -> Table:
    """These columns' numbers are codes."""
    codes = {name: column for name, column in table.numbers.items() if name in names}
    return table.updated({name: texts_of(column).categories() for name, column in codes.items()})
