"""A ridge logistic model. With few rows it steadies a holder's boosted trees."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Self

import numpy as np

from ppdm.common.basics.frozen import Frozen
from ppdm.common.data.table import Flags, Floats

_TAIL = 0.01
_PRIOR_VARIANCE = 0.5


class Curve(Frozen):
    """What one input adds to the log odds: straight between the knots, and level beyond them."""

    knots: tuple[float, ...]
    effects: tuple[float, ...]
    missing: float

    def at(self, values: Floats) -> Floats:
        return np.where(np.isnan(values), self.missing, np.interp(values, self.knots, self.effects))

    def times(self, weight: float) -> Self:
        effects = [effect * weight for effect in self.effects]
        return self.replace(effects=effects, missing=self.missing * weight)


def ridge(
    cells: Floats, are_categories: Sequence[bool], has_outcome: Flags, folds: Sequence[Flags]
) -> tuple[float, list[Curve], Floats]:
    """The intercept, each column's curve, and each row's log odds from a fit without its fold."""
    from scipy import sparse
    from sklearn.linear_model import LogisticRegression

    knots, bases, blocks = [], [], []
    for values, is_category in zip(cells.T, are_categories, strict=True):
        is_missing = np.isnan(values)
        known = values[~is_missing]
        if is_category:
            knots.append(np.arange(known.max() + 1))
            bases.append(sparse.eye_array(len(knots[-1])))
            blocks.append(bases[-1].tocsr()[np.nan_to_num(values).astype(int)])
        else:
            ends = np.quantile(known, [_TAIL, 1 - _TAIL], method="nearest")
            knots.append(ends if ends[0] < ends[1] else np.array([known.min(), known.max()]))
            placed = np.interp(known, knots[-1], [0, 1])
            bases.append((np.array([[0], [1]]) - placed.mean()) / (placed.std() or np.inf))
            scaled = np.interp(np.nan_to_num(values), knots[-1], bases[-1][:, 0])
            blocks.append(sparse.csr_array(scaled[:, None]))
        blocks[-1] = sparse.hstack([blocks[-1] * ~is_missing[:, None], is_missing[:, None]])
    design, held_out = sparse.hstack(blocks, format="csr"), np.zeros(len(cells))
    fits = []
    for is_held in folds:
        model = LogisticRegression(C=_PRIOR_VARIANCE, tol=1e-3, max_iter=1000)
        held_out[is_held] = model.fit(design[~is_held], has_outcome[~is_held]).decision_function(
            design[is_held]
        )
        fits.append(np.append(model.coef_, model.intercept_))
    *slopes, [intercept] = np.split(np.mean(fits, axis=0), np.cumsum([b.shape[1] for b in blocks]))
    curves = [
        Curve(knots=at.tolist(), effects=(basis @ own[:-1]).tolist(), missing=own[-1])
        for at, basis, own in zip(knots, bases, slopes, strict=True)
    ]
    return float(intercept), curves, held_out
