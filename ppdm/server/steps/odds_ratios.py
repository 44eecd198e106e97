"""Adjusted odds ratios as a report may show them: none on few people, and none in full."""

from __future__ import annotations

import math
from collections.abc import Collection, Mapping, Sequence

import numpy as np
from scipy.special import ndtri

from ppdm.common.basics.names import quoted, unqualified
from ppdm.common.model.count_answers import CrossTable, OddsRatio
from ppdm.common.protocol.tabulation import Bands
from ppdm.mining.log_linear import Margins, fitted_table, logistic_fit

_Z = float(ndtri(0.975))
_MIN_COMBINATIONS = 12
_NO_ESTIMATE = 5.0
"""A standard error this large makes an interval whose ends are a factor of 300 million apart."""
# In full, a ratio and its interval could be solved for the exact counts. So the standard error
# moves in steps of 2%, and the coefficient in steps of a fifth of it.
_ERROR_STEP, _STEPS_PER_ERROR = math.log(1.02), 5


def too_telling(
    tables: Sequence[CrossTable], widths: Mapping[str, int], labels: Collection[str]
) -> set[str]:
    """The covariates whose ratios could give a hidden cell away. `labels` are the label's names.

    Trying every set of counts that fits the report often leaves a hidden cell one value where few
    counts are unknown: if the covariates have few bands, or one has a table against the label.
    """
    about_covariates = (table for table in tables if set(table.columns) & set(widths))
    if not any(None in row for table in about_covariates for row in table.counts):
        return set()
    if math.prod(widths.values()) < _MIN_COMBINATIONS:
        return set(widths)
    against_label = (table for table in tables if set(table.columns) & set(labels))
    return {name for table in against_label for name in table.columns if name in widths}


def odds_ratios(
    covariates: Mapping[str, Bands],
    margins: Margins,
    min_people: int,
    withheld: Collection[str] = (),
) -> tuple[list[OddsRatio], list[str]]:
    """With the warnings that explain those left empty. The margins' axis 0 is the outcome."""
    table = fitted_table([2, *(len(bands.names) for bands in covariates.values())], margins)
    fit = logistic_fit(table, [bands.reference for bands in covariates.values()])
    ratios, warnings = [], []
    for place, (name, bands) in enumerate(covariates.items()):
        by_class = _by_class(margins, place + 1)
        is_thin = (by_class.sum(axis=0) < min_people) | ~by_class.all(axis=0)
        is_unstable = fit.standard_errors[place] > _NO_ESTIMATE
        is_empty = is_thin | is_unstable | is_thin[bands.reference] | (name in withheld)
        party, column = unqualified(name)
        for band, level in enumerate(bands.names):
            if band != bands.reference:
                estimate = fit.coefficients[place][band], fit.standard_errors[place][band]
                ratio, low, high = (None, None, None) if is_empty[band] else _coarse(*estimate)
                ratios.append(
                    OddsRatio(
                        party=party,
                        column=column,
                        level=level,
                        reference=bands.names[bands.reference],
                        odds_ratio=ratio,
                        odds_ratio_ci=ratio and (low, high),
                    )
                )
        if name in withheld:
            warnings.append(
                f"{name!r} has no odds ratios: beside the study's tables, they could give away "
                "a hidden cell. Ask for its tables or for its ratios, and not for both."
            )
        else:
            warnings += _warnings(name, bands, is_thin, is_unstable & ~is_thin, min_people)
    return ratios, warnings


def _by_class(margins: Margins, axis: int) -> np.ndarray:
    axes = next(axes for axes in margins if axes[0] == 0 and axis in axes)
    others = tuple(place for place, each in enumerate(axes) if each not in (0, axis))
    return np.asarray(margins[axes].sum(axis=others))


def _coarse(coefficient: float, error: float) -> tuple[float, ...]:
    error = math.exp(round(math.log(error) / _ERROR_STEP) * _ERROR_STEP)
    step = error / _STEPS_PER_ERROR
    coefficient = round(coefficient / step) * step
    return tuple(float(f"{math.exp(coefficient + z * error):.6g}") for z in (0, -_Z, _Z))


def _warnings(
    name: str, bands: Bands, is_thin: np.ndarray, is_unstable: np.ndarray, min_people: int
) -> list[str]:
    # One wording for both, so as not to say which.
    why = f"under {min_people} people (a thin band), or only one of the classes (separation)"
    names = np.array(bands.names, object)
    if len(names) == 1:
        return [f"{name!r} has no odds ratio, as all the matched people fall in one band."]
    if is_thin[bands.reference]:
        return [
            f"{name!r} has no odds ratios: its reference, {names[bands.reference]!r}, has {why}. "
            "Its party can group the column into wider bands."
        ]
    warnings = []
    if is_thin.any():
        warnings.append(
            f"{name!r} has no odds ratio for {quoted(names[is_thin].tolist())}, with {why}. The "
            "other ratios are still adjusted for it."
        )
    if is_unstable.any():
        warnings.append(
            f"{name!r} has no odds ratio for {quoted(names[is_unstable].tolist())}: it repeats "
            "other covariates, or together they decide the label (separation). Leave one out."
        )
    return warnings
