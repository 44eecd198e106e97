"""Adjusted odds ratios and hazard ratios, with intervals that include the noise."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ppdm.common.basics.names import folded, quoted
from ppdm.common.data.cells import text_of
from ppdm.common.data.table import Flags, Floats, Numbers
from ppdm.common.model.analysis_plan import number_of
from ppdm.common.model.count_answers import (
    PER_UNIT,
    HazardRatio,
    NoisyTables,
    OddsRatio,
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
_KINDS = {"odds": (OddsRatio, [LABEL]), "hazard": (HazardRatio, [TIME, LABEL])}


@dataclass(frozen=True, eq=False)
class _Covariate:
    key: str
    design: Floats
    reference: str
    levels: list[str]
    """These and the three below have an entry for each column of the design."""
    is_listed: Flags
    is_thin: Flags
    units: Floats
    warnings: list[str] = field(default_factory=list)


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
            covariates = [_covariate(tables, name, references.get(name)) for name in names]
            warnings += [warning for each in covariates for warning in each.warnings]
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


def _covariate(tables: NoisyTables, name: str, wanted: float | str | None) -> _Covariate:
    key = LINEAR + name if LINEAR + name in tables.variables else name
    variable, (sizes, noise) = tables.variables[key], margins.totals(tables, key)
    names, listed = variable.names, margins.is_listed(tables, key)
    is_thin = (sizes + 2 * noise).round() < tables.min_people
    if variable.centres:
        named, centres = variable.named, np.array(variable.centres)
        spread = float(centres.std()) or 1.0
        design = np.eye(len(names))[:, named - 1 :]
        design[:named, 0] = (centres - np.average(centres, weights=sizes[:named].clip(1))) / spread
        rest = len(names) - named
        return _Covariate(
            *(key, design, "one unit less", [PER_UNIT, *names[named:]]),
            *(np.append(True, listed[named:]), np.append(False, is_thin[named:])),
            np.array([spread, *[1] * rest]),
        )
    is_clear = sizes.round() >= max(tables.min_people, 2 * noise)
    usual = int(sizes[: variable.named or None].argmax())
    if variable.bands.is_ordered and is_clear[: variable.named].any():
        usual = int(is_clear.argmax())
    reference, warnings = usual if wanted is None else level_named(variable, wanted), []
    if wanted is not None and (reference is None or is_thin[reference]):
        reference = usual
        warnings.append(
            f"{name!r} has too few people at {text_of(wanted)!r}, or no such level, so its "
            f"reference is {names[usual]!r}. Its levels are {quoted(names[: variable.named])}."
        )
    elif wanted is not None and not is_clear[reference]:
        warnings.append(
            f"The reference of {name!r}, {text_of(wanted)!r}, cannot be told from an empty level "
            "through the noise. ppdm.refit takes another reference at no cost."
        )
    assert reference is not None
    others = np.arange(len(names)) != reference
    return _Covariate(
        *(key, np.eye(len(names))[:, others], names[reference]),
        [level for place, level in enumerate(names) if place != reference],
        *(listed[others], is_thin[others] | is_thin[reference], np.ones(len(names) - 1), warnings),
    )


def _model(
    tables: NoisyTables, kind: str, covariates: Sequence[_Covariate], warnings: list[str]
) -> dict[str, Any]:
    make, outcome = _KINDS[kind]
    keys = [*outcome, *(each.key for each in covariates)]
    people, tables = round(margins.people_in(tables)), margins.over(tables, keys)
    model = RatioModel(
        outcome=tables.variables[LABEL].names[tables.event],
        people=people,
        order=max(len(table.groups) for table in tables.tables),
    )
    if not any(each.levels for each in covariates):
        warnings.append(f"There are no {kind} ratios, as each column has everyone in one band.")
        return {f"{kind}_model": model}
    if (fit := fitted(tables, keys)) is None:
        widest = max(keys, key=lambda key: len(tables.variables[key].levels))
        warnings.append(
            f"There are too many covariates, or bands, to fit {kind} ratios to all at once: "
            f"{widest!r} has the most bands. ppdm.refit fits fewer covariates at no cost."
        )
        return {f"{kind}_model": model}
    estimates, sampling, noise = regression(fit, tables.event, [c.design for c in covariates])
    errors, units = np.sqrt(sampling + noise), np.concatenate([c.units for c in covariates])
    logs = (estimates[:, None] + Z * np.outer(errors, [0, -1, 1])) / units[:, None]
    is_unstable = (np.sqrt(sampling) > _NO_ESTIMATE) & (sampling > noise)
    is_unstable |= np.abs(logs).max(axis=1) > 69
    is_thin = np.concatenate([c.is_thin for c in covariates])
    rows, places = [], iter(range(len(logs)))
    for covariate in covariates:
        bands, thin, unstable = tables.variables[covariate.key].bands, [], []
        for level, is_listed, at in zip(
            covariate.levels, covariate.is_listed, places, strict=False
        ):
            if not is_listed:
                continue
            thin += [level] * int(is_thin[at])
            unstable += [level] * int(is_unstable[at] and not is_thin[at])
            figures = None if is_thin[at] or is_unstable[at] else _rounded(logs[at])
            is_apart = covariate.key.startswith(LINEAR) and level != PER_UNIT
            rows.append(
                make(
                    party=bands.party,
                    column=bands.column,
                    level=level,
                    reference="the mean" if is_apart else covariate.reference,
                    **{
                        f"{kind}_ratio": figures and figures[0],
                        f"{kind}_ratio_ci": figures and figures[1:],
                    },
                )
            )
        lacks = f"{bands.name!r} has no {kind} ratio"
        if not covariate.levels:
            warnings.append(f"{lacks}, as all the people fall in one band.")
        if thin:
            warnings.append(
                f"{lacks} for {quoted(thin)}, with under {tables.min_people} people (a thin band). "
                "The other ratios are still adjusted for it."
            )
        if unstable:
            warnings.append(
                f"{lacks} for {quoted(unstable)}: it or its reference has only one of the classes "
                "(separation), or it repeats other covariates. Leave one out, or widen its bands."
            )
    if (is_shown := ~is_thin & ~is_unstable).any():
        excess = float(np.median((noise / sampling)[is_shown]))
        needed = tables.rho * excess / (_NEGLIGIBLE**2 - 1)
        model = model.replace(
            widening=round((1 + excess) ** 0.5, 2),
            negligible_at=enough_epsilon(needed) if needed > tables.rho else None,
        )
    return {f"{kind}_ratios": rows, f"{kind}_model": model}


def _rounded(logs: Floats) -> list[float]:
    """To six digits, or more where the interval is so narrow that it needs them."""
    digits = max(6, 4 - int(np.log10(max(logs[2] - logs[1], 1e-12))))
    return [float(f"{value:.{digits}g}") for value in np.exp(logs)]
