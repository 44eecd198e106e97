"""The last round, on the test rows: the scorecard's scores, and a table for the label's holder."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy.special import expit

from ppdm.common.data.table import Floats
from ppdm.common.model.asking import Asking, PublicFacts, together
from ppdm.common.model.metrics import RiskScores
from ppdm.common.model.queries import Band, Digit
from ppdm.common.model.scorecard import OthersPoints
from ppdm.measures.utility.performance import evaluate
from ppdm.measures.utility.risk_scores import (
    macro_scores,
    noisy_share_interval,
    risk_scores,
    with_totals,
)
from ppdm.mining.from_counts.scorecard.columns import Findings
from ppdm.mining.from_counts.scorecard.drafts import (
    Draft,
    against_the_rest,
    coarse,
    levels_for,
    terms_of,
)
from ppdm.mining.from_counts.scorecard.rounds import WORDS, Round

_LABEL, _TOTAL, _OTHERS = 0.06, 0.4, 0.54


def assess(
    facts: PublicFacts, found: Findings, drafts: Sequence[Draft], rho: float
) -> Asking[tuple[dict[str, Any], list[OthersPoints]]]:
    this = Round(rho * _TOTAL, WORDS / 30, "test")
    counted = [draft for draft in drafts if draft.terms]
    totals = [
        coarse(draft.terms, draft.people, levels_for(facts, this, found.classes, draft, counted))
        for draft in counted
    ]
    digits = [
        (total.digit, against_the_rest(facts.label, draft.outcome))
        for draft, total in zip(counted, totals, strict=True)
    ]
    [classes], tables, for_holder = yield from together(
        Round(rho * _LABEL, WORDS / 60, "test").ask(facts, [[Band.named(facts.label)]]),
        this.ask(facts, digits),
        _others_points(facts, found, drafts, Round(rho * _OTHERS, WORDS / 30, "test")),
    )
    if not counted:
        return {"reason": "No column told enough of the label to earn points."}, for_holder
    scores = []
    for draft, total, table in zip(counted, totals, tables, strict=True):
        cases = classes.cells[draft.outcome]
        known = np.array([classes.cells.sum() - cases, cases]) if table.scale == 1 else None
        cells, variance = table.cells / table.scale, table.variance / table.scale**2
        risks = draft.risks(total.log_odds(draft.unit, draft.intercept))
        scores.append(
            risk_scores(cells, risks, variance, known, *total.expectation(draft.log_odds))
        )
    # A class without points is told from the rest no better than by chance.
    scores += [RiskScores(auc=0.5, auc_ci=(0.5, 0.5))] * (len(drafts) - len(counted))
    if all(each.auc is None for each in scores):
        return {"reason": "The test rows are too few to show through the noise."}, for_holder
    if len(drafts) > 1:
        return {"on_original": macro_scores(scores).model_dump(mode="json")}, for_holder
    decided = _decisions(facts, draft.outcome, with_totals(cells, known), risks, variance)
    return {"on_original": decided | scores[0].model_dump(mode="json")}, for_holder


def _decisions(
    facts: PublicFacts, event: int, cells: Floats, risks: Floats, variance: float
) -> dict[str, Any]:
    """Accuracy and its kin, where the likelier of two classes is predicted."""
    is_flagged = risks > 0.5
    confusion = np.column_stack([cells[~is_flagged].sum(axis=0), cells[is_flagged].sum(axis=0)])
    counts = np.maximum(np.rint(confusion if event else confusion[::-1, ::-1]), 0).astype(np.intp)
    if not counts.any():
        return {}
    truth, predicted = np.array([0, 0, 1, 1], np.int32), np.eye(2)[[0, 1, 0, 1]]
    found = evaluate(facts.label.categories or (), truth, predicted, counts.ravel())
    noise = variance * len(cells) / 2
    interval = noisy_share_interval(int(counts.trace()), found.rows, noise)
    return found.replace(accuracy_ci=interval).model_dump(mode="json")


def _others_points(
    facts: PublicFacts, found: Findings, drafts: Sequence[Draft], this: Round
) -> Asking[list[OthersPoints]]:
    """For each outcome to which other parties give points."""
    holder, planned = facts.label.party, []
    digits: list[list[Digit]] = []
    for draft in drafts:
        theirs = [term for term in draft.terms if term.columns[0].party != holder]
        if not theirs:
            continue
        levels = levels_for(facts, this, found.classes, draft, drafts)
        others = coarse(theirs, draft.people, min(levels, 24))
        # The holder's part of the card may have lost its columns to others that repeat them.
        places = [p for p, each in enumerate(draft.overlap.columns) if each.bands.party == holder]
        alone = draft.overlap.weights(places)
        terms = terms_of(draft.overlap, alone)
        own = [coarse(terms, draft.people, int(np.clip(levels // 4, 2, 6))).digit] if terms else []
        shared = draft.weights.copy()
        shared[places] = 0
        risks = expit(draft.log_odds)
        separation = draft.overlap.separation(shared, draft.rate) * (1 - draft.optimism)
        planned.append(
            {
                "outcome": draft.outcome,
                "own": own[0].parts[0] if own else None,
                "points": others.means.tolist(),
                "shares": np.bincount(others.codes, 1 - risks, others.digit.width).tolist(),
                "separation": separation,
                "correlation": draft.overlap.correlation(shared, alone),
            }
        )
        digits.append([against_the_rest(facts.label, draft.outcome), *own, others.digit])
    tables = yield from this.ask(facts, digits)
    return [
        OthersPoints(
            cells=(table.cells / table.scale).ravel().tolist(),
            variance=table.variance / table.scale**2,
            **known,
        )
        for known, table in zip(planned, tables, strict=True)
    ]
