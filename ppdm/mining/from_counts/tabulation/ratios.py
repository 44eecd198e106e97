"""Adjusted odds ratios and hazard ratios, with intervals that include the noise."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ppdm.common.basics.names import folded, quoted
from ppdm.common.data.cells import text_of
from ppdm.common.data.table import Floats, Numbers
from ppdm.common.model.analysis_plan import number_of
from ppdm.common.model.count_answers import (
    PER_UNIT,
    HazardRatio,
    NoisyTables,
    OddsRatio,
    Ratio,
    RatioModel,
    Variable,
)
from ppdm.mining.from_counts.tabulation import margins
from ppdm.mining.from_counts.tabulation.log_linear import fitted
from ppdm.mining.from_counts.tabulation.plan import LABEL, LINEAR, TIME, enough_epsilon
from ppdm.mining.from_counts.tabulation.regression import regression

Z = 1.959964
_NO_ESTIMATE = 5.0
"""A standard error this large makes an interval whose ends are a factor of 300 million apart."""
_NEGLIGIBLE = 1.05


@dataclass(frozen=True)
class _Term:
    """What one coefficient stands for."""

    level: str
    reference: str
    is_listed: bool = True
    is_thin: bool = False
    unit: float = 1
    """How many of the column's units are one of the design's."""


@dataclass(frozen=True, eq=False)
class _Covariate:
    key: str
    design: Floats
    terms: list[_Term]


def ratios(
    tables: NoisyTables,
    of_odds: Sequence[str],
    of_hazards: Sequence[str],
    references: Mapping[str, float | str],
) -> dict[str, Any]:
    """Keys of report.json, for any of the covariates that the tables were counted for."""
    found: dict[str, Any] = {}
    warnings: list[str] = []
    for kind, names in (("odds", of_odds), ("hazard", of_hazards)):
        if names:
            covariates = [
                _covariate(tables, name, references.get(name), warnings) for name in names
            ]
            found |= _model(tables, kind, covariates, warnings)
    return found | {"warnings": list(dict.fromkeys(warnings))}


def level_named(variable: Variable, wanted: float | str) -> int | None:
    """The level of this name, or else the one that holds this number or date."""
    names, bands = variable.names, variable.bands
    for spelled in (str, folded):
        if spelled(text_of(wanted)) in (spellings := [*map(spelled, names)]):
            return spellings.index(spelled(text_of(wanted)))
    if (number := number_of(wanted, bands.kind)) is None:
        return None
    band = int(bands.codes(Numbers(np.array([number])))[0])
    return variable.levels.index(band) if band in variable.levels[: variable.named] else None


def _covariate(
    tables: NoisyTables, name: str, wanted: float | str | None, warnings: list[str]
) -> _Covariate:
    key = LINEAR + name if LINEAR + name in tables.variables else name
    variable, (sizes, noise) = tables.variables[key], margins.totals(tables, key)
    names, named, listed = variable.names, variable.named, margins.is_listed(tables, key).tolist()
    is_thin = ((sizes + 2 * noise).round() < tables.min_people).tolist()
    fewest = max(tables.min_people, 3 * noise * (len(sizes) - 1) ** 0.5)
    if variable.levels[-1] == variable.bands.missing and sizes[:-1].sum() < fewest <= sizes[-1]:
        listed = [False] * len(names)  # No value shows through the noise.
    if variable.centres:
        centres, design = np.array(variable.centres), np.eye(len(names))[:, named - 1 :]
        spread = float(centres.std()) or 1.0
        design[:named, 0] = (centres - np.average(centres, weights=sizes[:named].clip(1))) / spread
        rest = (
            _Term(names[n], "the mean", listed[n], is_thin[n]) for n in range(named, len(names))
        )
        less = "one day less" if variable.bands.kind == "date" else "one unit less"
        return _Covariate(key, design, [_Term(PER_UNIT, less, listed[0], unit=spread), *rest])

    is_clear = sizes.round() >= max(tables.min_people, 2 * noise)
    is_ranked = variable.bands.is_ordered and is_clear[:named].any()
    base = int(is_clear.argmax() if is_ranked else sizes[: named or None].argmax())
    if wanted is not None:
        if (place := level_named(variable, wanted)) is None or is_thin[place]:
            warnings.append(
                f"{name!r} has too few people at {text_of(wanted)!r}, or no such level, so its "
                f"reference is {names[base]!r}. Its levels are {quoted(names[:named])}."
            )
        elif not is_clear[base := place]:
            warnings.append(
                f"The reference of {name!r}, {text_of(wanted)!r}, cannot be told from an empty "
                "level through the noise. ppdm.refit takes another reference at no cost."
            )
    others = [n for n in range(len(names)) if n != base]
    terms = [_Term(names[n], names[base], listed[n], is_thin[n] or is_thin[base]) for n in others]
    return _Covariate(key, np.eye(len(names))[:, others], terms)


def _model(
    tables: NoisyTables, kind: str, covariates: Sequence[_Covariate], warnings: list[str]
) -> dict[str, Any]:
    keys = [*[TIME] * (kind == "hazard"), LABEL, *(each.key for each in covariates)]
    people, tables = round(margins.people_in(tables)), margins.over(tables, keys)
    model = RatioModel(
        outcome=tables.variables[LABEL].names[tables.event],
        people=people,
        order=max(len(table.groups) for table in tables.tables),
    )
    terms = [term for each in covariates for term in each.terms]
    if not terms:
        warnings.append(f"There are no {kind} ratios, as each column has everyone in one band.")
        return {f"{kind}_model": model}
    if (fit := fitted(tables, keys)) is None:
        warnings.append(
            f"There are too many covariates, or bands, to fit {kind} ratios to all at once. "
            "ppdm.refit fits fewer of them at no cost."
        )
        return {f"{kind}_model": model}

    estimates, sampling, noise = regression(fit, tables.event, [c.design for c in covariates])
    logs = estimates[:, None] + Z * np.outer(np.sqrt(sampling + noise), [0, -1, 1])
    logs /= [[term.unit] for term in terms]
    is_shown = (sampling < np.maximum(_NO_ESTIMATE**2, noise)) & (np.abs(logs).max(axis=1) < 69)
    is_shown &= [term.is_listed and not term.is_thin for term in terms]
    figures = (_rounded(own) if is_shown[place] else None for place, own in enumerate(logs))
    rows = [row for each in covariates for row in _rows(tables, kind, each, figures, warnings)]
    if is_shown.any():
        excess = float(np.median((noise / sampling)[is_shown]))
        needed = tables.rho * excess / (_NEGLIGIBLE**2 - 1)
        model = model.replace(
            widening=round((1 + excess) ** 0.5, 2),
            negligible_at=enough_epsilon(needed) if needed > tables.rho else None,
        )
    return {f"{kind}_ratios": rows, f"{kind}_model": model}


def _rows(
    tables: NoisyTables,
    kind: str,
    covariate: _Covariate,
    figures: Iterator[list[float] | None],
    warnings: list[str],
) -> list[Ratio]:
    """Takes the next `figures`, one for each term."""
    bands = tables.variables[covariate.key].bands
    listed = [(t, own) for t, own in zip(covariate.terms, figures, strict=False) if t.is_listed]
    lacks = f"{bands.name!r} has no {kind} ratio"
    if not listed:
        warnings.append(f"{lacks}, as nearly all the people fall in one band.")
    if thin := [term.level for term, _ in listed if term.is_thin]:
        warnings.append(
            f"{lacks} for {quoted(thin)}, with under {tables.min_people} people (a thin band). "
            "The other ratios are still adjusted for it."
        )
    if unstable := [term.level for term, own in listed if not own and not term.is_thin]:
        warnings.append(
            f"{lacks} for {quoted(unstable)}: it or its reference has only one of the classes "
            "(separation), or it repeats other covariates. Leave one out, or widen its bands."
        )
    return [
        (OddsRatio if kind == "odds" else HazardRatio).model_validate(
            {"party": bands.party, "column": bands.column}
            | {"level": term.level, "reference": term.reference}
            | {f"{kind}_ratio": own and own[0], f"{kind}_ratio_ci": own and own[1:]}
        )
        for term, own in listed
    ]


def _rounded(logs: Floats) -> list[float]:
    """To six digits, or more where the interval is so narrow that it needs them."""
    digits = max(6, 4 - int(np.log10(max(logs[2] - logs[1], 1e-12))))
    return [float(f"{value:.{digits}g}") for value in np.exp(logs)]
