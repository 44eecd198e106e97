"""Make the parties of a simulation from one table, or from one table each."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from ppdm.common.basics import limits, progress
from ppdm.common.basics.errors import InputError, PpdmError
from ppdm.common.basics.names import find_column, match_column, unknown
from ppdm.common.data.dataset import Holding
from ppdm.common.model.options import PartyOptions
from ppdm.readers import load_holding
from ppdm.sanitizers.registry import sanitizer_for

Source = Path | pd.DataFrame

_QUASI_IDENTIFIERS = "quasi_identifiers"


def deal(holding: Holding, parties: int) -> dict[str, Holding]:
    """The columns in order among party1, party2 and so on, each with the label and the IDs."""
    names = list(holding.features)
    if not 1 <= parties <= min(len(names), limits.MAX_PARTIES):
        raise InputError(
            f"{len(names)} columns besides the label cannot be dealt among {parties} parties. "
            f"Give --parties a number from 1 to {min(len(names), limits.MAX_PARTIES)}."
        )
    if holding.ids is None:
        id_name = "row"
        while id_name in holding.all_columns:
            id_name += "_"
        ids = pa.array(np.arange(holding.rows)).cast(pa.large_string())
        holding = replace(holding, id_name=id_name, ids=ids)
    cuts = [round(i * len(names) / parties) for i in range(parties + 1)]
    dealt = {}
    for i in range(parties):
        part = holding.with_features(holding.features.select(names[cuts[i] : cuts[i + 1]]))
        own = (holding.id_name, *part.features, holding.label_name)
        dealt[f"party{i + 1}"] = replace(part, all_columns=tuple(filter(None, own)))
    return dealt


def read_and_deal(
    path: Path, label: str, parties: int, options: PartyOptions
) -> dict[str, Holding]:
    progress.step("Reading the table")
    holding = load_holding(path, options.roles(label), options.reader)
    _check_names([holding], label, options)
    return deal(holding, parties)


def read_each(
    sources: Mapping[str, Source], label: str, options: PartyOptions
) -> dict[str, Holding]:
    """One set of options serves all parties, so a column that it names need only be at one."""
    holdings = {}
    for party, source in sources.items():
        progress.step(f"Reading {party}'s table")
        try:
            holdings[party] = load_holding(
                source, options.roles(label), options.reader, lenient=True
            )
        except PpdmError as error:
            raise type(error)(f"{party}: {error}") from None
    _check_names(list(holdings.values()), label, options)
    return holdings


def own_options(holding: Holding, options: PartyOptions) -> PartyOptions:
    """The options with only those column names that this party has."""

    def own(typed: tuple[str, ...]) -> tuple[str, ...]:
        return tuple(name for name in typed if find_column(name, holding.all_columns))

    names = {
        key: own(getattr(options, key)) for key in ("keep", "drop", "categorical", "sensitive")
    }
    # A limit that is meant for the sensitive columns does not bind a party that has none.
    if options.sensitive and not holding.sensitive:
        options = options.replace(max_hiding_failure=None)
    settings = dict(options.settings)
    if listed := _quasi_identifiers(options):
        # A party with none of them protects all of its columns, as if the setting were not given.
        del settings[_QUASI_IDENTIFIERS]
        settings |= {_QUASI_IDENTIFIERS: own(listed)} if own(listed) else {}
    return options.replace(settings=settings, **names)


def _quasi_identifiers(options: PartyOptions) -> tuple[str, ...]:
    listed = getattr(sanitizer_for(options.method, options.settings), _QUASI_IDENTIFIERS, None)
    return () if listed in (None, ("information-gain",)) else tuple(listed or ())


def _check_names(holdings: list[Holding], label: str, options: PartyOptions) -> None:
    columns = dict.fromkeys(name for holding in holdings for name in holding.all_columns)
    typed = (*options.keep, *options.drop, *options.categorical, *options.sensitive)
    for name in (*typed, *_quasi_identifiers(options)):
        if not any(find_column(name, holding.all_columns) for holding in holdings):
            raise unknown("column", name, columns)
    if all(holding.label is None for holding in holdings):
        try:
            match_column(label, columns)
        except InputError as error:
            raise InputError(f"No party holds the label. {error}") from None
        raise InputError(f"No party holds the label, as {label!r} is dropped.")
