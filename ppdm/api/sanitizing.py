"""`ppdm.sanitize` and `ppdm.assess`: one party's protection and its measures, on DataFrames."""

from __future__ import annotations

from collections.abc import Hashable, Iterable
from dataclasses import dataclass, field, replace
from numbers import Integral
from os import PathLike
from typing import Any

import numpy as np
import pandas as pd

from ppdm.api.pairing import dataset_of, frame_like, paired
from ppdm.client.governance.exclusion import admitted
from ppdm.client.governance.policy_files import load_policy
from ppdm.client.store.home import home_folder
from ppdm.common.basics.errors import InputError
from ppdm.common.data.frames import names_of
from ppdm.common.model.metrics import ColumnRisk
from ppdm.common.model.options import DEFAULT_METHOD, ColumnRoles, PartyOptions
from ppdm.measures.anonymity.small_classes import with_small_classes_pooled
from ppdm.measures.disclosure.sensitive_columns import (
    disclosures,
    highest_disclosure,
    with_disclosure,
)
from ppdm.measures.linkage.risk import Attack
from ppdm.measures.linkage.subgroups import subgroups_of
from ppdm.measures.linkage.undisguising import undisguised_blindly
from ppdm.measures.utility.loss import information_loss
from ppdm.sanitizers.protection import ceiling_for, check_measurable, check_raised_columns, protect
from ppdm.sanitizers.registry import sanitizer_for

Names = Hashable | Iterable[Hashable]


@dataclass(frozen=True, eq=False, kw_only=True)
class Assessment:
    """What an attack on a release found. None means that there was nothing to measure."""

    linkage: float | None
    interval: float | None
    linkage_ci: tuple[float, float] | None
    interval_ci: tuple[float, float] | None
    disclosure: float | None
    """The highest among the sensitive columns."""
    most_exposed_class: float | None
    most_exposed_category: float | None
    """Linkage among those people alone."""
    information_loss: float | None
    columns: pd.DataFrame = field(repr=False)
    """By column: `interval`, `guessed_exactly`, `inference` and `disclosure`."""


@dataclass(frozen=True, eq=False, kw_only=True)
class Sanitized(Assessment):
    """A release, with the figures that were measured on it."""

    table: pd.DataFrame = field(repr=False)
    """The frame's rows, index and columns. Of the label, only small classes are changed."""
    method: str
    settings: dict[str, Any]
    """All of the method's settings, the tuned ones too."""
    unchanged_columns: float | None
    hiding_failure: float | None
    misses_cost: float | None
    artifactual_patterns: float | None


def sanitize(
    frame: pd.DataFrame,
    method: str = DEFAULT_METHOD,
    *,
    label: Hashable | None = None,
    id: Hashable | None = None,
    sensitive: Names = (),
    categorical: Names = (),
    max_risk: float | None = None,
    max_hiding_failure: float | None = None,
    max_disclosure: float | None = None,
    seed: int | None = None,
    home: str | PathLike[str] | None = None,
    **settings: Any,
) -> Sanitized:
    """Protect every column of `frame` but the label and the ID. The frame is not changed.

    Other keywords are the method's settings, such as `strength=0.5` or `k=5`. A main setting that
    is left out is tuned to `max_risk`, 0.2 by default. One that is given runs as it is, unless
    `max_risk` is given too. Whoever knows `seed` can take the noise off again.

    The disclosure of each `sensitive` column is held to `max_disclosure`. Without one it is held
    to 0.5 wherever a ceiling applies, and elsewhere a release that is over 0.5 draws a warning.

    The site policy and the erasures in the party's `home` hold here as in a study, so barred
    columns and people who opted out are left out. Nothing is logged.

    Raises InputError for a table or setting that cannot be used, and PrivacyRefusal where a limit
    cannot be met.
    """
    limits = {
        "max_risk": max_risk,
        "max_hiding_failure": max_hiding_failure,
        "max_disclosure": max_disclosure,
        "method": None if method == DEFAULT_METHOD else method,
    }
    asked = PartyOptions.checked({k: v for k, v in limits.items() if v is not None}, "sanitize")
    if seed is not None and (not isinstance(seed, Integral) or seed < 0):
        raise InputError("The seed must be a whole number from 0 up, or None.")
    policy = load_policy(folder := home_folder(home))
    policy.check_options(asked)
    options = policy.tightened(asked)
    given = options.max_risk if "max_risk" in options.model_fields_set else None
    ceiling = ceiling_for(options.method, settings, given)
    protection = options.protection.replace(settings=settings, max_risk=ceiling)

    whole = dataset_of(frame, _roles(label, id, sensitive, categorical))
    dataset = admitted(policy, folder, replace(whole, lines=np.arange(whole.rows)))
    policy.check_columns(dataset.labelled())
    policy.check_people(dataset.rows)
    for name in ("max_hiding_failure", "max_disclosure"):
        if limits[name] is not None and not dataset.sensitive:
            raise InputError(f"{name} needs columns to hide. Name them in `sensitive`.")
    check_raised_columns(dataset, sanitizer_for(options.method, settings))
    pooled = with_small_classes_pooled(dataset, ceiling)
    release = protect(pooled, protection, np.random.default_rng(seed))
    policy.check_measures(release.metrics)
    changed = release.table if pooled is dataset else pooled.labelled(release.table)
    barred = policy.barred(whole.all_columns)
    assert dataset.lines is not None
    frame = frame.iloc[dataset.lines, [name not in barred for name in names_of(frame)]]
    metrics = release.metrics
    return Sanitized(
        **metrics.risk.model_dump(exclude={"linkage_basis"}),
        information_loss=metrics.information_loss,
        columns=_column_view(release.column_risks),
        table=frame_like(frame, dataset.labelled(), changed),
        method=metrics.method,
        settings=dict(metrics.settings),
        unchanged_columns=metrics.unchanged_columns,
        hiding_failure=metrics.hiding_failure,
        misses_cost=metrics.misses_cost,
        artifactual_patterns=metrics.artifactual_patterns,
    )


def assess(
    original: pd.DataFrame,
    released: pd.DataFrame,
    *,
    label: Hashable | None = None,
    id: Hashable | None = None,
    sensitive: Names = (),
    categorical: Names = (),
) -> Assessment:
    """Attack a release, made by any tool and disguised or not, with the original in hand.

    Columns match by name, and those that the release lacks are left out. Rows match by position,
    or by `id` where both frames have that column; the ID itself is not attacked.
    """
    dataset, shown = paired(original, released, _roles(label, id, sensitive, categorical))
    check_measurable(dataset)
    check_measurable(dataset.with_features(shown))
    found = Attack(dataset.features, shown, dataset.label, subgroups=subgroups_of(dataset))
    undisguised = undisguised_blindly(dataset.features, shown)
    disclosed = disclosures(dataset, undisguised)
    return Assessment(
        **found.risk.replace(disclosure=highest_disclosure(disclosed)).model_dump(
            exclude={"linkage_basis"}
        ),
        information_loss=information_loss(dataset.features, undisguised),
        columns=_column_view(
            with_disclosure(found.column_risks(), disclosed, dataset, undisguised)
        ),
    )


def _roles(
    label: Hashable | None, id: Hashable | None, sensitive: Names, categorical: Names
) -> ColumnRoles:
    return ColumnRoles(
        label=None if label is None else str(label),
        id=None if id is None else str(id),
        sensitive=_names(sensitive),
        categorical=_names(categorical),
    )


def _names(given: Names) -> tuple[str, ...]:
    if isinstance(given, Iterable) and not isinstance(given, str):
        return tuple(map(str, given))
    return () if given is None else (str(given),)


def _column_view(risks: Iterable[ColumnRisk]) -> pd.DataFrame:
    rows = [risk.model_dump() for risk in risks]
    view = pd.DataFrame(rows, columns=list(ColumnRisk.model_fields))
    return view.set_index("column").drop(columns="disclosure_by_label").astype(float)
