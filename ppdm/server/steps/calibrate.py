"""Bound the merged table for each set of columns and strength, and choose one that passes."""

from __future__ import annotations

import math

from ppdm.common.basics.errors import StudyFailed
from ppdm.common.data.table import Floats
from ppdm.common.model.row_queries import Calibration, grid_for
from ppdm.measures.linkage.bound import linkage_bound
from ppdm.server.steps.rounds import Questions, in_rounds
from ppdm.server.store.step_records import Choice, Ranking
from ppdm.server.store.study import Study

_MAX_PEOPLE_ADVISED = 10**9


def _questions(study: Study) -> Questions:
    ranking, ceiling = Ranking.of(study), study.config.max_joint_risk
    grid = grid_for(len({study.label_holders[0], *(column.party for column in ranking.columns)}))
    [sums] = yield [
        Calibration(
            columns=ranking.columns, sizes=ranking.sizes, strengths=ranking.strengths, grid=grid
        )
    ]
    densities = sums.reshape(len(ranking.strengths), len(ranking.sizes), -1)
    correlations, options = ranking.correlations, []
    for place, size in list(enumerate(ranking.sizes))[1:]:
        if found := _least_strength(densities[:, place], study.matched_rows, ceiling):
            strength, bound = ranking.strengths[found[0]], found[1]
            choice = Choice(columns=ranking.columns[:size], strength=strength, bound=bound)
            options.append((correlations.worth(size, strength, study.matched_rows), choice))
    if not options:
        raise StudyFailed(_what_would_pass(study, ranking, densities, ceiling))
    max(options, key=lambda option: option[0])[1].store(study)


def _least_strength(densities: Floats, people: int, ceiling: float) -> tuple[int, float] | None:
    """Its place on the ladder, and its bound.

    The search goes down from the strongest noise and stops at the first failure, so one lucky
    sample among many weaker strengths cannot be the one that is picked.
    """
    found = None
    for rung in reversed(range(len(densities))):
        bound = linkage_bound(densities[rung], people)
        if bound > ceiling:
            break
        found = rung, bound
    return found


def _what_would_pass(study: Study, ranking: Ranking, densities: Floats, ceiling: float) -> str:
    people, label_alone, best_column = study.matched_rows, densities[-1, 0], densities[-1, 1]
    least = linkage_bound(best_column, people)
    if (of_label := linkage_bound(label_alone, people)) > ceiling:
        cause = f"the label alone gives a linkage bound of {of_label:.3f}"
        other_way = "a label with fewer classes"
    else:
        cause = (
            f"the label with the best column, {ranking.columns[0].name}, gives a linkage bound of "
            f"{least:.3f} at the strongest noise, as missing cells arrive as they are"
        )
        other_way = "fewer classes or missing cells, or a method that adds noise"
    enough = people
    while linkage_bound(best_column, enough) > ceiling and enough < _MAX_PEOPLE_ADVISED:
        enough += 1 + enough // 10
    # The next study draws anew, so the advice leaves room for chance.
    passing = min(math.ceil(115 * least) / 100, 1)
    more = f", as would about {enough:,} people" if enough < _MAX_PEOPLE_ADVISED else ""
    return (
        f"No release can meet max_joint_risk = {ceiling:g}: among {people:,} matched people, "
        f"{cause}. No row was released. max_joint_risk = {passing:g} would pass{more}, though only "
        f"with much noise. Otherwise try {other_way}, or a private study, with "
        'classifiers = ["scorecard"].'
    )


HANDLER = in_rounds(_questions)
