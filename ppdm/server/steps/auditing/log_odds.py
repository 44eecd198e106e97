"""Calibrate and test a logistic model of two classes on true values, through one count.

It was fitted on noisy rows, which flattens it. Each party's rounded part is a digit of the count.
"""

from __future__ import annotations

import math

import numpy as np

from ppdm.common.basics import limits
from ppdm.common.data.table import Positions
from ppdm.common.model.linear import STEP, softmax
from ppdm.common.model.row_queries import MAX_LOG_ODDS_BANDS, LogOdds
from ppdm.measures.utility.risk_scores import calibration_line
from ppdm.secure.round_plan import rule_counts
from ppdm.server.steps.auditing.blurring import VARIANCE, noise_for
from ppdm.server.steps.auditing.tree_figures import Tested, figures_of
from ppdm.server.store.merge import Merge
from ppdm.server.store.results import StoredResults
from ppdm.server.store.study import Study

_DOUBTS = (1.0, 0.5)
"""How far the intercept and the slope may be expected to lie from those of the noisy rows."""
_LEAST_SLOPE, _TAIL = 0.05, 0.002


def log_odds_within(
    results: StoredResults, merge: Merge, people: int, budget: int
) -> list[LogOdds]:
    """As fine as the budget of exact counts allows."""
    queries, most = [], min(budget // rule_counts(2, 2) + 1, MAX_LOG_ODDS_BANDS)
    for name, model in results.linear.items():
        parties = dict.fromkeys(term.party for term in model.terms if term.party)
        if len(results.report.classes) != 2 or not 0 < 4 * len(parties) <= most:
            continue
        rows = merge.features(
            np.arange(min(people, limits.AUDIT_ROWS)), {t.name for t in model.terms}
        )
        own = {p: model.part_of(p, with_intercept=False).log_odds(rows) for p in parties}
        ends = {party: np.quantile(each, [_TAIL, 1 - _TAIL]) for party, each in own.items()}
        reach = sum(high - low for low, high in ends.values())
        step = STEP * max(math.ceil(reach / (most - 1 - len(parties)) / STEP), 1)
        spans = {party: np.rint(each / step).astype(int).tolist() for party, each in ends.items()}
        queries.append(LogOdds(model=name, linear=model, step=step, spans=spans))
    return queries


def with_calibrated(
    study: Study, results: StoredResults, query: LogOdds, cells: Positions
) -> tuple[StoredResults, Tested]:
    """`cells` has the true rows by total, class, and whether they are test rows."""
    model, report = query.linear, results.report
    lowest = sum(low for low, _ in query.spans.values())
    without, with_it = model.class_weights or (1, 1)
    tilt = math.log(with_it / without)
    plain = model.intercept[0] - tilt + query.step * (lowest + np.arange(query.width))
    # Parties see the coefficients, so these too must rest on no exact count.
    training = noise_for(study, f"calibration of {query.model}")(cells[:, :, 0].astype(float))
    (shift, slope), _ = calibration_line(training, plain, VARIANCE, _DOUBTS)
    if slope < _LEAST_SLOPE:  # A model that is no better than chance is flattened, not reversed.
        shift += (slope - _LEAST_SLOPE) * np.average(plain, weights=training.sum(axis=1).clip(0.1))
        slope = _LEAST_SLOPE
    model = model.scaled(slope, shift + tilt * (1 - slope))
    weighted = softmax((shift + slope * plain + tilt)[:, None])
    tested = Tested(weighted, training.sum(axis=1).clip(0.1), cells[:, :, 1], model.class_weights)
    figures = figures_of(study, report, tested)
    models = report.models | {
        query.model: report.models[query.model].replace(reason=None, **figures)
    }
    linear = results.linear | {query.model: model}
    return results.replace(linear=linear, report=report.replace(models=models)), tested
