"""Check the columns that the study file names at this party, before anything is spent."""

from __future__ import annotations

from collections.abc import Collection, Iterator

import numpy as np

from ppdm.client.governance.policy import Policy
from ppdm.common.basics.errors import InputError
from ppdm.common.basics.names import find_column, quoted, unknown, unqualified
from ppdm.common.basics.text import counted
from ppdm.common.data.cells import text_of
from ppdm.common.data.dataset import Dataset
from ppdm.common.data.table import Categories, Column, Numbers
from ppdm.common.model.bands import Bands
from ppdm.common.model.study_config import StudyConfig
from ppdm.mining.from_counts.event import chosen_event


def spellings(config: StudyConfig, party: str, columns: Collection[str]) -> dict[str, str]:
    """For each of the table's columns, its name as the study file spells it, if it does."""
    typed = (column for _, column in _named(config, party, has_label=True))
    spelled = {find_column(name, columns): name for name in typed}
    return {name: spelled.get(name, name) for name in columns}


def check_named_columns(
    config: StudyConfig, party: str, dataset: Dataset, policy: Policy
) -> list[str]:
    """`dataset` has the columns on offer. The result is warnings, for this party alone."""
    offered, warnings = dataset.labelled(), []
    # Only the first party that holds the label is asked for the time.
    has_label = dataset.label is not None and (
        party == config.required_parties[0]
        or find_column(config.time or "", dataset.all_columns) is not None
    )
    named = list(_named(config, party, has_label=has_label))
    policy.check_columns(typed for _, typed in named)
    if party in config.sites:
        _check_filled(config, dataset, [typed for _, typed in named])
    for name, typed in named:
        column = find_column(typed, dataset.all_columns)
        if column is None:
            raise InputError(f"The study counts {name!r}. {unknown('column', typed, offered)}")
        if column in dataset.match_columns:
            raise InputError(
                f"The study counts {name!r}, which this party matches on, and such a field never "
                "leaves. Ask the operator for a study without it."
            )
        if column not in offered:
            raise InputError(
                f"The study counts {name!r}, which is this party's ID, or is left out by --keep or "
                "--drop. Offer the column, or ask the operator for a study without it."
            )
        if misfit := config.misfit(name, offered[column].kind):
            raise InputError(f"{misfit} Tell the operator, or see --categorical.")
        if name in config.bands:
            Bands.listed(party, typed, offered[column].kind, config.bands[name])
        if name == config.time_at(party):
            _check_time(column, offered[column], dataset)
        warnings += _absent_categories(config, name, offered[column])
    _check_outcome(config, dataset)
    return warnings


def _named(config: StudyConfig, party: str, *, has_label: bool) -> Iterator[tuple[str, str]]:
    time = config.time_at(party) if has_label else None
    for name in dict.fromkeys((*config.named_columns, *config.bands, *filter(None, [time]))):
        if unqualified(name)[0] == party:
            yield name, unqualified(name)[1]


def _check_filled(config: StudyConfig, dataset: Dataset, named: Collection[str]) -> None:
    """Such a column has no kind to agree on, and its missing cells would stand for the site."""
    features = dataset.features
    used = features if config.takes_all_columns else {find_column(n, features) for n in named}
    if empty := [name for name in features if name in used and features[name].missing.all()]:
        raise InputError(
            f"This site has no value in {quoted(empty)}, and all sites need the same columns. "
            "Fill that in. Otherwise every site leaves it out with --drop, in a study that does "
            "not name it."
        )


def _check_time(name: str, time: Column, dataset: Dataset) -> None:
    if time.kind != "number" or not isinstance(time, Numbers):
        raise InputError(
            f"time is {name!r}, which holds {'dates' if time.kind == 'date' else 'text'}. Give "
            "each person's follow-up as a number. `ppdm inspect` shows how it is read."
        )
    assert dataset.label is not None
    for fault, is_wrong in (("missing", time.missing), ("negative", time.values < 0)):
        if len(rows := np.flatnonzero(is_wrong & ~dataset.label.missing)):
            where = "" if dataset.lines is None else f", first on line {dataset.lines[rows[0]]}"
            raise InputError(
                f"The follow-up time {name!r} is {fault} for "
                f"{counted(len(rows), 'person', 'people')}{where}. Correct it, or empty their "
                "label to leave them out of the study."
            )


def _absent_categories(config: StudyConfig, name: str, column: Column) -> list[str]:
    """No error, since whether the study goes on must not depend on anyone's value."""
    if not isinstance(column, Categories):
        return []
    condition = config.cohort.get(name, ())
    listed = [*config.bands.get(name, ()), *(condition if isinstance(condition, tuple) else ())]
    listed += [config.reference[name]] if name in config.reference else []
    if absent := sorted(set(map(text_of, listed)) - set(column.compact().names)):
        return [
            f"The study file lists {quoted(absent)} for {name!r}, and nobody in this table "
            "has that. Check its spelling."
        ]
    return []


def _check_outcome(config: StudyConfig, dataset: Dataset) -> None:
    if dataset.label is None or (
        isinstance(config.label_bands, int) and not config.needs_two_classes
    ):
        return
    classes = (dataset.label if config.label_bands else dataset.label.compact()).names
    if config.needs_two_classes and len(classes) != 2:
        raise InputError(
            f"Ratios and survival curves need a label of two classes, and {config.label!r} has "
            f"{len(classes)}. Group them into two or, for a number, give label_bands one cut point."
        )
    chosen_event(config, Bands.listed("", config.label, "category", classes))
