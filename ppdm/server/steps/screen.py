"""Rank a joint study's columns: first against the label, then the best against each other."""

from __future__ import annotations

from collections.abc import Iterable
from itertools import chain, combinations, zip_longest

import numpy as np

from ppdm.common.basics import limits
from ppdm.common.basics.errors import StudyFailed
from ppdm.common.data.table import Floats, Positions
from ppdm.common.model.asking import Counts
from ppdm.common.model.queries import Band, Banding
from ppdm.common.model.row_queries import (
    MAX_QUANTILES,
    Class,
    ColumnRef,
    Correlation,
    CrossCount,
    Quantiles,
    draws_for,
)
from ppdm.common.model.study_config import StudyConfig
from ppdm.measures.bands import class_correlations, maximal_correlation
from ppdm.mining.screening import Correlations, overall_scores, shortlist, weights_of_classes
from ppdm.secure.accounting import FURTHER_DELTA
from ppdm.secure.budget import count_budget, free_counts
from ppdm.server.steps.rounds import Questions, in_rounds, rho_left
from ppdm.server.store.step_records import Offers, Ranking
from ppdm.server.store.study import Study

_MAX_SHORTLIST = 24
_SIZES = (0, 1, 2, 3, 4, 5, 6, 8, 10, 12, 16, 20, _MAX_SHORTLIST)
_STRENGTHS = (0.1, 0.25, 0.4, 0.5, 0.6, 0.7, 0.8, 0.92, 1.05, 1.2, 1.4, 1.7, 2.2, 5.0)
_COLUMNS_PER_NAT = 2.5
"""More columns than this, for each nat that the ceiling allows, would drown in their noise."""

# Of the budget of exact counts. The audit's rules and patterns get the rest.
_FIRST_ROUND_SHARE, _BOTH_ROUNDS_SHARE = 0.4, 0.55
_PEOPLE_PER_BAND = 70
# The columns to pair and their bands, in order of preference.
_PAIRINGS = (
    *((_MAX_SHORTLIST, 6), (20, 4), (16, 4), (16, 3), (12, 3), (10, 3)),
    *((16, 2), (12, 2), (8, 2), (6, 2), (4, 2), (2, 2), (1, 2)),
)
_SENSITIVE_SHARE = 0.4
"""Of the rho that is left. The audit gets the rest."""
_SENSITIVE_BANDS = 4


def _questions(study: Study) -> Questions:
    offers, holder = Offers.of(study), study.label_holders[0]
    classes = max(min(offers.parties[party].classes for party in study.label_holders), 1)
    label, budget = Class(party=holder, width=classes), count_budget(study.matched_rows)
    columns, bands = _affordable(study, offers, classes)
    marked = [column for column in columns if column.name in offers.sensitive]
    rho = _SENSITIVE_SHARE * rho_left(study) / max(2 * len(marked), 1)
    bandings = [
        Banding(
            **dict(column),
            bands=_SENSITIVE_BANDS,
            categories=MAX_QUANTILES,
            rho=rho,
            delta=FURTHER_DELTA / 8 / len(marked),
        )
        for column in marked
    ]
    private = dict(zip(marked, (yield bandings) if bandings else (), strict=True))

    def against_label(column: ColumnRef) -> CrossCount | Correlation:
        if column in private:
            return CrossCount(digits=(Band.of(private[column]), label), trained_at=holder, rho=rho)
        if column.party in study.label_holders:
            return Correlation(party=column.party, columns=[column.column], classes=classes)
        return CrossCount(digits=(Quantiles(**dict(column), width=bands), label), trained_at=holder)

    first = [CrossCount(digits=[label], trained_at=holder), *map(against_label, columns)]
    class_counts, *tables = yield first
    _check_minable(study, class_counts.cells)
    relevance = np.array([_relevance(table) for table in tables])
    weights = weights_of_classes(
        class_counts.cells, balanced=study.config.class_weight == "balanced"
    )
    scores = overall_scores(relevance, weights)
    best = _shortlist(study.config, relevance, weights, scores)

    left = int(budget * _BOTH_ROUNDS_SHARE) - _exact_counts(first)
    for size, width in _PAIRINGS:
        pairs = {
            (i, j): _against_each_other(study, columns[best[i]], columns[best[j]], width, classes)
            for i, j in combinations(range(min(size, len(best))), 2)
            if columns[best[i]] not in private and columns[best[j]] not in private
        }
        if _exact_counts(pairs.values()) <= left:
            break
    best = best[:size]
    # A sensitive column is in no pair. It is taken to share with the others only the label.
    redundancy = np.outer(scores[best], scores[best])
    for (i, j), found in zip(pairs, (yield list(pairs.values())) if pairs else (), strict=True):
        is_counted = isinstance(found, Counts)
        redundancy[i, j] = redundancy[j, i] = (
            maximal_correlation(found.cells) if is_counted else found[0]
        )

    order = Correlations(relevance[best], redundancy, weights).ranking()
    nats = np.log(study.matched_rows * study.config.max_joint_risk)
    order = order[: next((n for n in _SIZES[1:] if n >= _COLUMNS_PER_NAT * nats), len(order))]
    Ranking(
        scores={c.name: round(float(score), 3) for c, score in zip(columns, scores, strict=True)},
        columns=[columns[place] for place in best[order]],
        relevance=relevance[best[order]].tolist(),
        redundancy=redundancy[np.ix_(order, order)].tolist(),
        class_weights=weights.tolist(),
        sizes=sorted({min(each, len(order)) for each in _SIZES}),
        strengths=_STRENGTHS,
        draws=draws_for(
            class_counts.cells[class_counts.cells > 0].min() / class_counts.cells.sum()
        ),
    ).store(study)


def _affordable(study: Study, offers: Offers, classes: int) -> tuple[list[ColumnRef], int]:
    """Every column, as coarsely as need be. If two bands are too many, the parties take turns."""
    by_party = (
        [ColumnRef(party=party, column=name) for name in own.columns]
        for party, own in offers.parties.items()
    )
    wanted = set(study.config.predictors_among(offers.columns, study.label_holders))
    columns = [
        column for column in chain(*zip_longest(*by_party)) if column and column.name in wanted
    ]
    if not columns:
        raise StudyFailed("No party has a column besides the label, so nothing can be learned.")
    exact = [
        c for c in columns if c.party not in study.label_holders and c.name not in offers.sensitive
    ]
    affordable = int(count_budget(study.matched_rows) * _FIRST_ROUND_SHARE) // max(classes - 1, 1)
    left_out = set(exact[affordable:])
    if len(left_out) == len(columns):
        raise StudyFailed(
            f"With {study.matched_rows:,} matched people and {classes} classes, the budget of "
            f"exact counts pays for no column. {3 * classes:,} people would pay for one. No row "
            "was released."
        )
    by_people = min(study.matched_rows, limits.AUDIT_ROWS) // _PEOPLE_PER_BAND
    bands = min(1 + affordable // max(len(exact), 1), by_people, MAX_QUANTILES)
    return [column for column in columns if column not in left_out], max(bands, 2)


def _against_each_other(
    study: Study, first: ColumnRef, second: ColumnRef, width: int, classes: int
) -> CrossCount | Correlation:
    if first.party == second.party:
        return Correlation(
            party=first.party, columns=(first.column, second.column), classes=classes
        )
    holders = [c.party for c in (first, second) if c.party in study.label_holders]
    digits = [Quantiles(**dict(column), width=width) for column in (first, second)]
    return CrossCount(digits=digits, trained_at=(holders or study.label_holders)[0])


def _exact_counts(queries: Iterable[CrossCount | Correlation]) -> int:
    return sum(free_counts(q.shape) for q in queries if isinstance(q, CrossCount) and not q.rho)


def _relevance(found: Counts | Floats) -> Floats:
    """A column's correlation with each class, less what noise alone would give."""
    if not isinstance(found, Counts):
        return found
    table = np.maximum(found.cells, 0)
    table = table[table.sum(axis=1) > 3 * np.sqrt(found.variance * table.shape[1])]
    correlations = class_correlations(table)
    if not found.variance or not correlations.any():
        return correlations
    shares = table.sum(axis=0) / table.sum()
    by_noise = found.variance * (1 / table.sum(axis=1)).sum() / table.sum() / 2
    return np.asarray(
        np.sqrt(np.maximum(correlations**2 - by_noise / np.maximum(shares * (1 - shares), 1e-9), 0))
    )


def _shortlist(
    config: StudyConfig, relevance: Floats, weights: Floats, scores: Floats
) -> Positions:
    threshold = config.selection_threshold if config.selection == "correlation" else "auto"
    cutoff = {"auto": 0.0, "mean": scores.mean()}.get(str(threshold), threshold)
    may_pass = scores >= min(float(cutoff), scores.max())
    return shortlist(relevance * may_pass[:, None], weights, _MAX_SHORTLIST)


def _check_minable(study: Study, class_counts: Floats) -> None:
    """Now, as a study that fails after the releases has cost each party a noisy copy."""
    training = int(class_counts.sum())
    if np.count_nonzero(class_counts) < 2:
        raise StudyFailed(
            f"Among the matched people, the label {study.config.label!r} has fewer than two "
            "classes, so nothing can be learned. No row was released."
        )
    if study.matched_rows <= limits.AUDIT_ROWS and training < (least := study.config.leaf_size(0)):
        raise StudyFailed(
            f"The table is too small: {training} matched people have a label to train on, and a "
            f"rule must rest on at least min_leaf = {least}. No row was released. Bring more "
            "people, or change min_leaf or test_share."
        )


HANDLER = in_rounds(_questions)
