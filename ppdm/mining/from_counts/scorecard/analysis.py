"""The scorecard's five rounds: columns, the best again, their pairs, calibration, and the test."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import combinations
from typing import Any

import numpy as np

from ppdm.common.model.asking import Asking, Counts, PublicFacts
from ppdm.common.model.bands import Bands
from ppdm.common.model.queries import Term
from ppdm.common.model.scorecard import LOG_ODDS_PER_POINT, Card, Scorecard
from ppdm.common.model.study_config import StudyConfig
from ppdm.measures.utility.risk_scores import calibration_line
from ppdm.mining.from_counts.scorecard.assessment import assess
from ppdm.mining.from_counts.scorecard.columns import Findings, agree_on_bands, count_columns
from ppdm.mining.from_counts.scorecard.drafts import (
    Draft,
    against_the_rest,
    by_party,
    coarse,
    levels_for,
    whole_part,
)
from ppdm.mining.from_counts.scorecard.rounds import WORDS, Round
from ppdm.mining.from_counts.scorecard.weights import Overlap, coarse_score

_PAIRS, _CALIBRATION = 0.05, 0.03
_MOST_PAIRED, _PAIRED = 30, 0.85
_WEAKEST = 0.01
"""A column is left out if it explains less than this share of what the strongest does."""
_DOUBTS = (0.3, 0.25)
_MOST_SURPRISES = 0.02


def is_asked(config: StudyConfig) -> bool:
    return "scorecard" in config.classifiers


def analyse(facts: PublicFacts, rho: float) -> Asking[dict[str, Any]]:
    """Gives the report's "models" and "warnings", the "scorecard", and the "others_points"."""
    bands, rho_of_bands, warnings = yield from agree_on_bands(facts, rho)
    rho -= rho_of_bands
    for_columns = rho * (1 - _PAIRS - _CALIBRATION)
    found, finer = yield from count_columns(facts, bands, for_columns, rho_of_bands)
    overlaps = yield from _overlaps(facts, found, Round(rho * _PAIRS, 0.15 * WORDS, "all"))
    rates = found.classes / found.classes.sum()
    drafts = [
        Draft.of(overlap, outcome, rates[outcome], found.classes.sum())
        for outcome, overlap in zip(found.outcomes, overlaps, strict=True)
    ]
    drafts = yield from _calibrated(facts, found, drafts, Round(rho * _CALIBRATION, WORDS / 30))
    listed = {each.name: each for each in (*bands, *(each.bands for each in found.columns))}
    kept = [listed[name] for name in facts.config.predictors]
    classes = facts.label.categories or ()
    cards = [_card(draft, classes[draft.outcome], kept) for draft in drafts]
    scorecard = Scorecard(
        label=facts.label.column, holder=facts.label.party, classes=classes, cards=cards
    )
    metrics, for_holder = yield from assess(facts, found, drafts, rho * (1 - _PAIRS) - finer)
    return {
        "models": {"scorecard": metrics},
        "scorecard": scorecard.model_dump(mode="json"),
        "others_points": [each.model_dump(mode="json") for each in for_holder],
        "warnings": warnings,
    }


def _overlaps(facts: PublicFacts, found: Findings, this: Round) -> Asking[list[Overlap]]:
    """A pair's table has no label in it, so test rows may count too."""
    people = found.classes.sum() / (1 - facts.config.test_share)
    clarity = this.clarity(people, 1, facts.people)
    affordable = (2 * this.most_tables(4)) ** 0.5
    most = int(np.clip(min(_PAIRED * clarity**0.5, affordable), 3, _MOST_PAIRED))
    columns = found.columns
    if not facts.config.predictors:
        columns = [c for c in columns[:most] if c.strength >= _WEAKEST * columns[0].strength]
        # The holder must learn how far the others' points repeat what it knows.
        own = [c for c in found.columns if c.bands.party == facts.label.party]
        columns += [column for column in own[:2] if column not in columns]
    places = list(combinations(range(min(len(columns), most + 2)), 2))
    clarity = this.clarity(people, max(len(places), 1), facts.people)
    digits = [coarse_score(each, int(np.clip(clarity**0.5 / 6, 2, 6))) for each in columns]
    tables = yield from this.ask(facts, [(digits[one], digits[other]) for one, other in places])
    pairs = {
        pair: Counts(table.cells / people, (table.variance + table.scale * people / 16) / people**2)
        for pair, table in zip(places, tables, strict=True)
    }
    return [Overlap(columns, place, digits, pairs) for place in range(len(found.outcomes))]


def _calibrated(
    facts: PublicFacts, found: Findings, drafts: Sequence[Draft], this: Round
) -> Asking[list[Draft]]:
    """In whole points."""
    counted = [draft for draft in drafts if draft.terms]
    totals = [
        coarse(draft.terms, draft.people, levels_for(facts, this, found.classes, draft, counted))
        for draft in counted
    ]
    tables = yield from this.ask(
        facts,
        [
            (total.digit, against_the_rest(facts.label, draft.outcome))
            for draft, total in zip(counted, totals, strict=True)
        ],
    )
    slopes = {}
    for draft, total, table in zip(counted, totals, tables, strict=True):
        cells, variance = table.cells / table.scale, table.variance / table.scale**2
        line, _ = calibration_line(cells, total.log_odds(1, draft.intercept), variance, _DOUBTS)
        slopes[draft.outcome] = max(float(line[1]), 0.2) * (1 - draft.optimism)
    people = found.classes.sum()
    unseen = 2 / people + 2 / this.clarity(people, len(drafts), facts.people)
    surprises = min(unseen, _MOST_SURPRISES)
    return [draft.in_points(slopes.get(draft.outcome, 1), surprises) for draft in drafts]


def _card(draft: Draft, outcome: str, kept: Sequence[Bands]) -> Card:
    """The study file's `predictors` are all listed, even those that earn no points."""
    scored = {term.columns[0].name for term in draft.terms}
    idle = [
        Term(columns=[each], points=[0] * each.width) for each in kept if each.name not in scored
    ]
    parts = [whole_part(terms) for terms in by_party([*draft.terms, *idle]).values()]
    totals = np.arange(sum(part.low for part in parts), sum(part.high for part in parts) + 1)
    risks = draft.risks(draft.intercept + LOG_ODDS_PER_POINT * totals)
    return Card(outcome=outcome, parts=parts, risks=risks.tolist())
