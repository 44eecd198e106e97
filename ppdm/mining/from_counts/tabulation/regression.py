"""A logistic or a piecewise exponential regression, fitted to a table as if it were the data."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from scipy.linalg import block_diag
from scipy.special import expit

from ppdm.common.data.table import Floats
from ppdm.mining.from_counts.tabulation.log_linear import Fit, Steps

_NEWTON_STEPS, _MAX_STEP = 60, 3.0
_RIDGE = 1e-7
"""Keeps a coefficient that has no estimate finite. Its standard error then gives it away."""


def regression(fit: Fit, event: int, designs: Sequence[Floats]) -> tuple[Floats, Floats, Floats]:
    """The coefficients, their variance from sampling, and their variance from noise.

    The table's axes are the band of time (for hazards only), the class, and the covariates. A
    design has a row for each level of its covariate, and a column for each coefficient.
    """
    widths = [len(design) for design in designs]
    is_timed = fit.table.ndim == len(designs) + 2
    periods, classes = fit.table.shape[:2] if is_timed else (1, len(fit.table))
    shape = (periods, *widths)
    # How each outcome adds to a period's events and to its exposure. A period's length cancels out.
    to_events = np.kron(np.eye(periods), np.eye(classes)[event])
    spent = np.triu(np.ones((periods, periods))) - np.eye(periods) / 2 * is_timed
    to_exposure = np.kron(spent, np.ones(classes))
    cells = fit.table.reshape(periods * classes, -1)
    events, exposure = ((matrix @ cells).reshape(shape) for matrix in (to_events, to_exposure))

    units = np.eye(len(shape), dtype=int)
    corners = [tuple(unit * n) for unit, w in zip(units, shape, strict=True) for n in range(1, w)]
    steps, designs = Steps(shape, [(0,) * len(shape), *corners]), [np.eye(periods), *designs]
    to_steps = np.vstack(
        [
            np.concatenate([design[0] for design in designs]),
            block_diag(*(np.diff(design, axis=0) for design in designs)),
        ]
    )
    estimates = np.zeros(to_steps.shape[1])
    estimates[:periods] = np.log(events.sum() / exposure.sum() + 1e-9)
    for _ in range(_NEWTON_STEPS):
        linear = steps.combined(to_steps @ estimates)
        rate = np.exp(np.minimum(linear, 50)) if is_timed else expit(linear)
        information = steps.information(exposure * rate * (1 if is_timed else 1 - rate))
        ridge = _RIDGE * np.eye(len(estimates))
        covariance = np.linalg.inv(to_steps.T @ information @ to_steps + ridge)
        score = to_steps.T @ steps.sums(events - exposure * rate) - ridge @ estimates
        step = covariance @ score
        estimates += step * min(1.0, _MAX_STEP / max(np.abs(step).max(), 1e-12))
        if step @ score < 1e-6:
            break

    def gradient(row: Floats) -> Floats:
        """How one more person in each cell would move a coefficient."""
        pull = steps.combined(to_steps @ row).reshape(periods, -1)
        moved = to_events.T @ pull - to_exposure.T @ (pull * rate.reshape(periods, -1))
        return np.asarray(moved.reshape(fit.table.shape))

    noise = fit.noise_in(map(gradient, covariance[periods:]))
    return estimates[periods:], np.abs(np.diag(covariance))[periods:], noise
