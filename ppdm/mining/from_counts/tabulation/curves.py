"""Survival curves by the life table, and the log-rank test. Both allow for the noise."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import numpy as np
from scipy.special import chdtrc

from ppdm.common.data.table import Floats
from ppdm.common.model.count_answers import NoisyTables, SurvivalCurve
from ppdm.mining.from_counts.tabulation import margins
from ppdm.mining.from_counts.tabulation.plan import CURVE_TIME, LABEL
from ppdm.mining.from_counts.tabulation.ratios import Z
from ppdm.mining.from_counts.tabulation.scale import Scale

_DRAWS = 400
_CLEAR = 2
"""A curve ends where those at risk are fewer than so many standard deviations of their noise."""


def survival_curves(
    tables: NoisyTables, names: Sequence[str], scales: Mapping[str, Scale], least: int
) -> list[SurvivalCurve]:
    return [
        curve for name in names for curve in _of_column(tables, name, scales[CURVE_TIME], least)
    ]


def _of_column(tables: NoisyTables, name: str, scale: Scale, least: int) -> list[SurvivalCurve]:
    from scipy.optimize import isotonic_regression

    cells, variance = margins.pooled(tables, [name, LABEL, CURVE_TIME])
    sizes, size_noise = margins.whole_totals(tables, name), margins.totals(tables, name)[1]
    # Noise like that which is already in, to see how far it moves each figure. Draw 0 has none.
    random = np.random.default_rng(0)
    draws = cells + random.normal(0, variance**0.5, (_DRAWS, *cells.shape))
    totals = sizes + random.normal(0, size_noise, (_DRAWS, len(sizes)))
    draws[0], totals[0] = cells, sizes
    draws += ((totals - draws.sum(axis=(2, 3))) / cells[0].size)[..., None, None]
    events, leaving = draws[:, :, tables.event], draws.sum(axis=2)
    at_risk = np.cumsum(leaving[..., ::-1], axis=-1)[..., ::-1]
    fewest = np.maximum(least, _CLEAR * at_risk.std(axis=0))
    is_followed = np.logical_and.accumulate(at_risk[0].round() >= fewest, axis=-1)
    is_followed &= margins.is_listed(tables, name)[:, None]

    # The censored miss half of their band's events, or none if it holds a single time.
    spans = (scale.highs - scale.lows).clip(0, 1e300)
    missed = spans / np.maximum(spans + scale.unit, 1e-300) / 2
    exposed = np.maximum(at_risk - missed * (leaving - events), fewest / 2)
    hazards = np.clip(events / exposed, -1, 1)
    survival = np.cumprod(1 - hazards, axis=-1)
    estimate, noise = survival[0], Z * survival[1:].std(axis=0)
    below, above = _wilson(estimate.clip(0, 1), hazards[0].clip(0, 0.999), exposed[0])
    low, high = estimate - np.hypot(below, noise), estimate + np.hypot(above, noise)
    widening = (high - low) / np.maximum(below + above, 1e-12)

    # The last band is open, unless it is known to hold one time.
    is_closed = np.append(np.ones(len(spans) - 1, bool), len(spans) > 1 and not spans.any())
    log_rank_p, curves = _log_rank(events, at_risk, is_followed), []
    variable = tables.variables[name]
    for level in np.flatnonzero(is_followed[:, 0]):
        # A band that most of the last few leave says little of when they left.
        is_sure = ((at_risk - leaving)[0, level].round() >= least) | (spans == 0)
        shown = is_followed[level] & is_closed & is_sure
        if not shown.any():
            continue
        falling = isotonic_regression(estimate[level, shown], increasing=False).x.clip(0, 1)
        ends = np.c_[
            np.minimum(low[level, shown], falling), np.maximum(high[level, shown], falling)
        ]
        left = isotonic_regression((at_risk - leaving)[0, level, shown], increasing=False).x
        curves.append(
            SurvivalCurve(
                party=variable.bands.party,
                column=variable.bands.column,
                level=variable.names[level],
                event=tables.variables[LABEL].names[tables.event],
                time=tables.variables[CURVE_TIME].bands.column,
                people=int(sizes[level]),
                times=[float(f"{time:.11g}") for time in scale.highs[shown].round(200)],
                survival=falling.round(4).tolist(),
                survival_ci=ends.clip(0, 1).round(4).tolist(),
                at_risk=[
                    int(n) if n >= least else None for n in left.clip(0, sizes[level]).round()
                ],
                log_rank_p=log_rank_p,
                widening=round(float(np.median(widening[level, shown])), 2),
            )
        )
    return curves


def _wilson(survival: Floats, hazards: Floats, exposed: Floats) -> tuple[Floats, Floats]:
    """How far sampling reaches below and above, with Greenwood's variance in Wilson's interval."""
    greenwood = np.cumsum(hazards / (1 - hazards) / exposed, axis=-1)
    clipped = np.cumprod(1 - hazards, axis=-1)
    people = np.where(greenwood > 0, (1 - clipped) / (clipped * greenwood + 1e-300), exposed)
    pull = Z**2 / np.maximum(people, 1)
    reach = np.sqrt(pull * survival * (1 - survival) + pull**2 / 4) / (1 + pull)
    shift = (0.5 - survival) * pull / (1 + pull)
    return reach - shift, reach + shift


def _log_rank(events: Floats, at_risk: Floats, is_followed: Floats) -> float | None:
    """The arrays are by draw, level and band of time."""
    levels = np.flatnonzero(is_followed[:, 0])
    if len(levels) < 2:
        return None
    bands = is_followed.sum(axis=0) > 0
    events, at_risk = events[:, levels][..., bands], at_risk[:, levels][..., bands].clip(1e-9)
    everyone, deaths = at_risk.sum(axis=1), events.sum(axis=1)
    shares = at_risk / everyone[:, None]
    excess = (events - shares * deaths[:, None]).sum(axis=-1)[:, 1:]
    spread = (deaths[0] * (everyone[0] - deaths[0]) / np.maximum(everyone[0] - 1, 1)).clip(0)
    sampling = np.diag(shares[0] @ spread) - (shares[0] * spread) @ shares[0].T
    covariance = sampling[1:, 1:] + np.cov(excess[1:], rowvar=False)
    statistic = excess[0] @ np.linalg.pinv(covariance) @ excess[0]
    return float(f"{chdtrc(len(levels) - 1, max(statistic, 0)):.3g}")
