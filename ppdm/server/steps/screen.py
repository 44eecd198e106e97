"""Rank a joint study's columns: first against the label, then the best against each other."""

from __future__ import annotations

from contextlib import ExitStack
from pathlib import Path

import numpy as np

from ppdm.common.basics import limits
from ppdm.common.basics.errors import InputError, StudyFailed
from ppdm.common.data.table import Floats
from ppdm.common.protocol.counts import CELL_BYTES, counted_table
from ppdm.common.protocol.notes import MAX_NOTE_BYTES, read_note
from ppdm.common.protocol.screening import (
    OwnStatistics,
    ScreeningPlan,
    ScreeningQuery,
)
from ppdm.common.v1 import federation_pb2 as wire
from ppdm.measures.bands import class_correlations, maximal_correlation
from ppdm.mining.screening import Correlations, overall_scores, shortlist, weights_of_classes
from ppdm.server.steps.align import read_entrance
from ppdm.server.steps.base import Handler
from ppdm.server.steps.screening_plans import MAX_SHORTLIST, against_each_other, against_label
from ppdm.server.store.joint_records import Offer, Ranking, Shortlist
from ppdm.server.store.study import Study
from ppdm.server.store.tabulated import budget_left

_SIZES = (0, 1, 2, 3, 4, 5, 6, 8, 10, 12, 16, 20, MAX_SHORTLIST)
_STRENGTHS = (0.1, 0.25, 0.4, 0.5, 0.6, 0.7, 0.8, 0.92, 1.05, 1.2, 1.4, 1.7, 2.2, 5.0)
_COLUMNS_PER_NAT = 2.5
"""More columns than this, for each nat that the ceiling allows, would drown in their noise."""


def _prepare(study: Study) -> None:
    if study.round:
        return
    entrances = {
        party: read_entrance(study.file_of(party, "tokens"), participant.people)
        for party, participant in study.participants.items()
    }
    columns = {party: entrance.columns for party, entrance in entrances.items()}
    if not any(columns.values()):
        raise StudyFailed("No party has a column besides the label, so nothing can be learned.")
    empty = ScreeningPlan(
        rows=min(study.matched_rows, limits.AUDIT_ROWS),
        classes=max(min(entrances[party].classes for party in study.label_holders), 1),
        label_holders=study.label_holders,
        bands=2,
        subjects=(),
    )
    plan = against_label(columns, empty, budget_left(study))
    if not plan.subjects and study.config.counted_columns:
        raise StudyFailed(
            "The tables and odds ratios leave too little of the budget of exact counts to screen "
            "any column. No row was released. In a new study, ask for fewer of them."
        )
    if not plan.subjects:
        raise StudyFailed(
            f"With {study.matched_rows:,} matched people and {plan.classes} classes, the budget "
            f"of exact counts pays for no column. {2 * plan.classes:,} people would pay for one. "
            "No row was released."
        )
    Offer(columns=columns, plan=plan).store(study)


def _plan(study: Study, party: str = "") -> ScreeningPlan:
    return Shortlist.of(study).plan if study.round else Offer.of(study).plan


def _check(path: Path, commit: wire.Commit, study: Study, party: str) -> None:
    plan = _plan(study)
    statistics, size = read_note(path, OwnStatistics)
    at_home = [query for query in plan.queries_of(party) if not query.is_counted]
    expected = [plan.classes if len(query.columns) == 1 else 1 for query in at_home]
    classes = plan.classes if party in plan.label_holders else 0
    if (
        size != plan.sums_size(party)
        or list(map(len, statistics.correlations)) != expected
        or len(statistics.class_counts) != classes
    ):
        raise InputError("The screening's answers are not the size that its queries call for.")


def _conclude(study: Study) -> None:
    plan, upload = _plan(study), study.due_upload or ""
    paths = {party: study.file_of(party, upload) for party in study.participants}
    statistics = {party: read_note(path, OwnStatistics)[0] for party, path in paths.items()}
    class_counts = statistics[plan.label_holders[0]].class_counts
    _check_minable(study, class_counts)
    at_home = {party: iter(own.correlations) for party, own in statistics.items()}
    found = []
    with ExitStack() as stack:
        files = {party: stack.enter_context(path.open("rb")) for party, path in paths.items()}
        for query in plan.queries():
            if query.is_counted:
                parts = [files[party].read(plan.rows * CELL_BYTES) for party in query.senders]
                found.append(_correlations(plan, query, parts, sum(class_counts)))
            else:
                found.append(np.array(next(at_home[query.senders[0]])))
    if study.round:
        _rank(study, np.array(found).ravel())
    else:
        _shortlist(study, plan, np.array(found), class_counts)


def _check_minable(study: Study, class_counts: tuple[int, ...]) -> None:
    """Now, as a study that fails after the releases has cost each party a noisy copy."""
    training = sum(class_counts)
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


def _correlations(
    plan: ScreeningPlan, query: ScreeningQuery, parts: list[bytes], training: int
) -> Floats:
    table = counted_table(parts, plan.shape(query))
    if table.sum() != training:
        raise StudyFailed(
            f"The screening's answers of {' and '.join(query.senders)} do not add up. No row was "
            "released. Open a new study."
        )
    if len(query.columns) == 1:
        return class_correlations(table)
    return np.array([maximal_correlation(table)])


def _shortlist(
    study: Study, plan: ScreeningPlan, relevance: Floats, class_counts: tuple[int, ...]
) -> None:
    config, columns = study.config, [subject[0] for subject in plan.subjects]
    weights = weights_of_classes(class_counts, balanced=config.class_weight == "balanced")
    scores = overall_scores(relevance, weights)
    threshold = config.selection_threshold if config.selection == "correlation" else "auto"
    cutoff = {"auto": 0.0, "mean": scores.mean()}.get(str(threshold), threshold)
    may_pass = scores >= min(float(cutoff), scores.max())
    best = shortlist(relevance * may_pass[:, None], weights, MAX_SHORTLIST)
    budget = budget_left(study)
    pairs, size = against_each_other([columns[place] for place in best], plan, budget)
    Shortlist(
        scores={c.name: round(float(score), 3) for c, score in zip(columns, scores, strict=True)},
        columns=[columns[place] for place in best[:size]],
        relevance=relevance[best[:size]].tolist(),
        class_weights=weights.tolist(),
        plan=pairs,
    ).store(study)


def _rank(study: Study, of_pairs: Floats) -> None:
    listed = Shortlist.of(study)
    size, relevance = len(listed.columns), np.array(listed.relevance)
    redundancy = np.zeros((size, size))
    redundancy[np.triu_indices(size, 1)] = of_pairs
    redundancy += redundancy.T
    order = Correlations(relevance, redundancy, np.array(listed.class_weights)).ranking()
    nats = np.log(study.matched_rows * (study.config.max_joint_risk or 1))
    most = next((each for each in _SIZES[1:] if each >= _COLUMNS_PER_NAT * nats), size)
    order = order[:most]
    Ranking(
        columns=[listed.columns[place] for place in order],
        relevance=relevance[order].tolist(),
        redundancy=redundancy[np.ix_(order, order)].tolist(),
        class_weights=listed.class_weights,
        sizes=sorted({min(each, size, most) for each in _SIZES}),
        strengths=_STRENGTHS,
    ).store(study)


HANDLER = Handler(
    prepare=_prepare,
    request=_plan,
    max_upload_bytes=lambda study, party: _plan(study).sums_size(party) + MAX_NOTE_BYTES,
    check=_check,
    conclude=_conclude,
)
