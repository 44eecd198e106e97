"""The columns of a stored copy that a party's present options offer."""

from __future__ import annotations

from collections.abc import Collection, Iterable
from dataclasses import replace

from ppdm.common.basics.errors import InputError
from ppdm.common.basics.names import match_column, quoted
from ppdm.common.data.cells import texts_of
from ppdm.common.data.dataset import Dataset
from ppdm.common.data.table import Table
from ppdm.common.model.options import PartyOptions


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
