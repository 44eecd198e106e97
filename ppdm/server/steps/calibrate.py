"""Bound the merged table for each set of columns and strength, and choose one that passes."""

from __future__ import annotations

import math

from ppdm.common.basics.errors import StudyFailed
from ppdm.common.model.options import SUBGROUP_FACTOR
from ppdm.common.model.row_queries import Calibration, grid_for
from ppdm.measures.linkage.bound import class_bound, linkage_bound
from ppdm.secure.densities import Draws
from ppdm.server.steps.rounds import Questions, in_rounds
from ppdm.server.store.step_records import Choice, Ranking
from ppdm.server.store.study import Study

_MAX_PEOPLE_ADVISED = 10**9


def _questions(study: Study) -> Questions:
    ranking, ceiling, people = Ranking.of(study), study.config.max_joint_risk, study.matched_rows
    grid = grid_for(len({study.label_holders[0], *(column.party for column in ranking.columns)}))
    ladder = ranking.model_dump(include={"columns", "sizes", "strengths", "draws"})
    [sums] = yield [Calibration(**ladder, grid=grid)]
    sums = sums.reshape(len(ranking.strengths), len(ranking.sizes), -1)
    tried, options = len(ranking.sizes) - 1, []
    for place, size in list(enumerate(ranking.sizes))[1:]:
        # Down from the strongest noise to the first failure, so that a lucky sample among the
        # weaker strengths cannot be the one that is picked. The bounds allow for the choice of set.
        choice = None
        for strength, draws in zip(ranking.strengths[::-1], sums[::-1, place], strict=True):
            bound, of_class = _bounds(draws, people, tried)
            if max(bound, of_class / SUBGROUP_FACTOR) > ceiling:
                break
            columns = ranking.columns[:size]
            choice = Choice(
                columns=columns, strength=strength, bound=bound, most_exposed_class=of_class
            )
        if choice:
            options.append((ranking.correlations.worth(size, choice.strength, people), choice))
    if not options:
        raise StudyFailed(_what_would_pass(study, ranking, *sums[-1, :2]))
    max(options, key=lambda option: option[0])[1].store(study)


def _bounds(draws: Draws, people: int, tried: int) -> tuple[float, float]:
    """Everyone's, and the most exposed class's."""
    densities = draws["density"]
    return linkage_bound(densities, people, tried), class_bound(
        densities, draws["class"], people, tried
    )


def _what_would_pass(study: Study, ranking: Ranking, label_alone: Draws, best_column: Draws) -> str:
    people, ceiling, tried = study.matched_rows, study.config.max_joint_risk, len(ranking.sizes) - 1

    def needed(draws: Draws, among: int) -> float:
        bound, of_class = _bounds(draws, among, tried)
        return max(bound, of_class / SUBGROUP_FACTOR)

    if needed(label_alone, people) > ceiling:
        shown, draws, other_way = "the label alone", label_alone, "a label with fewer classes"
    else:
        shown = f"even at the strongest noise, the label with {ranking.columns[0].name}"
        draws, other_way = (
            best_column,
            "fewer classes or missing cells, or a method that adds noise",
        )
    bound, of_class = _bounds(draws, people, tried)
    enough = people
    while needed(best_column, enough) > ceiling and enough < _MAX_PEOPLE_ADVISED:
        enough += 1 + enough // 10
    # The next study draws anew, so the advice leaves room for chance.
    used = study.config.max_joint_risk - ceiling
    passing = min(math.ceil(115 * needed(best_column, people) + 100 * used) / 100, 1)
    less = f", of which earlier releases have used {used:.3f}" if used else ""
    more = f", as would about {enough:,} people" if enough < _MAX_PEOPLE_ADVISED else ""
    return (
        f"No release can meet max_joint_risk = {study.config.max_joint_risk:g}{less}: among "
        f"{people:,} matched people, "
        f"{shown} gives a linkage bound of {bound:.3f}, and of {of_class:.3f} in its most exposed "
        f"class, which may reach twice the ceiling. No row was released. max_joint_risk = "
        f"{passing:g} would pass{more}, though only with much noise. Otherwise try {other_way}, or "
        'a private study, with classifiers = ["scorecard"].'
    )


HANDLER = in_rounds(_questions)
