"""Mine a joint study's releases, and report on the columns that stayed at home too."""

from __future__ import annotations

from ppdm.common.basics.names import folded, qualified
from ppdm.common.model.metrics import FeatureScore, JointRisk, Report, SelectionMetrics
from ppdm.common.model.row_queries import MAX_ALTERNATIVES
from ppdm.server.steps.base import Handler
from ppdm.server.steps.mine import mine
from ppdm.server.store.step_records import Choice, Offers, Ranking
from ppdm.server.store.study import Study

_SCREENING = "correlation"
"""The selection that the screening has made already."""


def _conclude(study: Study) -> None:
    config, offers, listed = study.config, Offers.of(study), Ranking.of(study)
    is_selected = config.selection == _SCREENING
    keeping_all = config.mining.replace(selection="none", selection_threshold="auto")
    results = mine(study, keeping_all if is_selected else None, MAX_ALTERNATIVES)
    report = results.report
    offered = len(config.predictors_among(offers.columns, study.label_holders))
    selection = report.selection
    if is_selected:
        note = "The columns were screened by counts on the training rows, before any row left."
        selection = SelectionMetrics(method=_SCREENING, note=note)
    warnings = list(report.warnings)
    if unscreened := offered - len(listed.scores):
        warnings.append(
            f"The budget of exact counts did not reach {unscreened:,} of the {offered:,} columns, "
            "so they had no chance to be chosen. A party can --keep its likeliest ones."
        )
    bounds = Choice.of(study).model_dump(include={"bound", "most_exposed_class"})
    report = report.replace(
        features=_all_features(report, offers, listed.scores if is_selected else None),
        selection=selection,
        joint_risk=JointRisk(**bounds, max_risk=config.max_joint_risk),
        warnings=warnings,
    )
    results.replace(report=report).save(study.mined_file)


def _all_features(
    report: Report, offers: Offers, screened: dict[str, float] | None
) -> list[FeatureScore]:
    """The released columns first. Another selector's scores are not mixed with the screening's."""
    released = {(feature.party, folded(feature.column)) for feature in report.features}
    at_home = [
        FeatureScore(party=party, column=column, score=None, selected=False, released=False)
        for party, own in offers.parties.items()
        for column in own.columns
        if (party, folded(column)) not in released
    ]
    features = [*report.features, *at_home]
    if screened is None:
        return features
    score_of = {folded(name): score for name, score in screened.items()}
    scored = [f.replace(score=score_of.get(folded(qualified(f.party, f.column)))) for f in features]
    return sorted(scored, key=lambda feature: (not feature.released, -(feature.score or 0.0)))


HANDLER = Handler(conclude=_conclude, is_heavy=True)
