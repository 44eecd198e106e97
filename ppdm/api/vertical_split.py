"""Make the parties of a simulation from one table, or from one table each."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa

from ppdm.common.basics import limits, progress
from ppdm.common.basics.errors import InputError, PpdmError
from ppdm.common.basics.locations import Location
from ppdm.common.basics.names import find_column, match_column, unknown
from ppdm.common.data.dataset import Dataset
from ppdm.common.model.options import PartyOptions
from ppdm.readers.matchable import load_matchable
from ppdm.readers.people.roles import ROW_NUMBERS
from ppdm.sanitizers.registry import sanitizer_for

Source = Location | pd.DataFrame

_QUASI_IDENTIFIERS = "quasi_identifiers"


def split_vertically(dataset: Dataset, parties: int) -> dict[str, Dataset]:
    """The columns in order among party1, party2 and so on, each with the label and the IDs."""
    names = list(dataset.features)
    if not 1 <= parties <= min(len(names), limits.MAX_PARTIES):
        raise InputError(
            f"{len(names)} columns besides the label cannot be split among {parties} parties. "
            f"Give --parties a number from 1 to {min(len(names), limits.MAX_PARTIES)}."
        )
    if dataset.ids is None:
        id_name = ROW_NUMBERS
        while id_name in dataset.all_columns:
            id_name += "_"
        ids = pa.array(np.arange(dataset.rows)).cast(pa.large_string())
        dataset = replace(dataset, id_name=id_name, ids=ids)
    cuts = [round(i * len(names) / parties) for i in range(parties + 1)]
    parts = {}
    for i in range(parties):
        part = dataset.with_features(dataset.features.select(names[cuts[i] : cuts[i + 1]]))
        own = (dataset.id_name, *part.features, dataset.label_name)
        parts[f"party{i + 1}"] = replace(part, all_columns=tuple(filter(None, own)))
    return parts


def read_and_split(
    path: Location,
    label: str,
    parties: int,
    options: PartyOptions,
    match_on: Sequence[str] = (),
    *,
    numeric_label: bool = False,
) -> dict[str, Dataset]:
    progress.step("Reading the table")
    dataset = load_matchable(
        path, options.roles(label, numeric_label=numeric_label), options, match_on
    )
    _check_names([dataset], label, options)
    return split_vertically(dataset, parties)


def read_each(
    sources: Mapping[str, Source],
    label: str,
    options: PartyOptions,
    match_on: Sequence[str] = (),
    *,
    numeric_label: bool = False,
) -> dict[str, Dataset]:
    """One set of options serves all parties, so a column that it names need only be at one."""
    datasets = {}
    for party, source in sources.items():
        progress.step(f"Reading {party}'s table")
        try:
            datasets[party] = load_matchable(
                source,
                options.roles(label, numeric_label=numeric_label),
                options,
                match_on,
                lenient=True,
                one_of_several=True,
            )
        except PpdmError as error:
            raise type(error)(f"{party}: {error}") from None
    _check_names(list(datasets.values()), label, options)
    return datasets


def own_options(dataset: Dataset, options: PartyOptions) -> PartyOptions:
    """The options with only those column names that this party has."""

    def own(typed: tuple[str, ...]) -> tuple[str, ...]:
        return tuple(name for name in typed if find_column(name, dataset.all_columns))

    if options.sensitive:  # A party may get a summary without the column that it is made from.
        options = options.replace(sensitive=options.with_summaries(options.sensitive))
    names = {
        key: own(getattr(options, key)) for key in ("keep", "drop", "categorical", "sensitive")
    }
    # A limit that is meant for the sensitive columns does not bind a party that has none.
    if options.sensitive and not dataset.sensitive:
        options = options.replace(max_hiding_failure=None, max_disclosure=None)
    settings = dict(options.settings)
    if listed := _quasi_identifiers(options):
        # A party with none of them protects all of its columns, as if the setting were not given.
        del settings[_QUASI_IDENTIFIERS]
        settings |= {_QUASI_IDENTIFIERS: own(listed)} if own(listed) else {}
    return options.replace(settings=settings, **names)


def _quasi_identifiers(options: PartyOptions) -> tuple[str, ...]:
    return sanitizer_for(options.method, options.settings).setting("quasi_identifiers") or ()


def _check_names(datasets: list[Dataset], label: str, options: PartyOptions) -> None:
    columns = dict.fromkeys(name for dataset in datasets for name in dataset.all_columns)
    typed = (*options.roles(None).drop, *options.keep, *options.categorical, *options.sensitive)
    for name in (*typed, *_quasi_identifiers(options)):
        if not any(find_column(name, dataset.all_columns) for dataset in datasets):
            raise unknown("column", name, columns)
    if all(dataset.label is None for dataset in datasets):
        try:
            match_column(label, columns)
        except InputError as error:
            raise InputError(f"No party holds the label. {error}") from None
        raise InputError(f"No party holds the label, as {label!r} is dropped.")
