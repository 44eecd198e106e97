"""Put the answers from noisy counts, and what all of them cost, into a study's results."""

from __future__ import annotations

from pydantic import JsonValue

from ppdm.common.basics.versions import library_versions
from ppdm.common.data.split import keyed_test_rows
from ppdm.common.model.analysis_plan import AnalysisPlan
from ppdm.common.model.metrics import (
    AuditMetrics,
    JointPatterns,
    PartyMetrics,
    Privacy,
    Report,
    Risk,
    RowCounts,
    SelectionMetrics,
)
from ppdm.report.judging import event_of
from ppdm.secure.accounting import DELTA, epsilon_of
from ppdm.server.steps.matching.matches import matched_people, matching_of
from ppdm.server.steps.rounds import spent
from ppdm.server.store.results import StoredResults
from ppdm.server.store.step_records import Counted
from ppdm.server.store.study import Study

_SETTINGS_OF_ROWS = {
    "selection",
    "selection_threshold",
    "class_weight",
    "denoise",
    "max_joint_risk",
}


def reported_settings(study: Study) -> dict[str, JsonValue]:
    """For the report."""
    config = study.config
    left_out = {"name", "label", "deadline", "model_from"}
    left_out |= {key for key in AnalysisPlan.model_fields if not getattr(config, key)}
    left_out |= _SETTINGS_OF_ROWS if config.kind == "private" else set()
    return config.model_dump(mode="json", exclude=left_out) | {"min_leaf": config.leaf_size(0)}


def with_counted(study: Study, results: StoredResults) -> StoredResults:
    """Also names the event."""
    if study.config.has_noisy_answers:
        answers, report = dict(Counted.of(study).answers), results.report
        answers["models"] = {**answers.get("models", {}), **report.models}
        answers["warnings"] = (*report.warnings, *answers.get("warnings", ()))
        kept = {key: answers.pop(key) for key in ("scorecard", "others_points") if key in answers}
        results = results.replace(report=report.replace(**answers), **kept)
    return results.replace(report=results.report.replace(event=event_of(results.view_for(None))))


def with_cost(study: Study, report: Report) -> Report:
    cost = spent(study, with_this_step=True)
    privacy = Privacy(
        epsilon=round(epsilon_of(cost.rho), 6),
        delta=DELTA,
        rho=cost.rho,
        whole_study=study.config.kind == "private",
    )
    return report.replace(
        privacy=privacy, audit=report.audit.replace(exact_counts=cost.exact_counts)
    )


def results_of_counts(study: Study) -> StoredResults:
    """For a study that releases no row."""
    config, people = study.config, study.matched_rows
    tested = int(keyed_test_rows(people, config.test_share).sum()) if config.classifiers else 0
    nothing = PartyMetrics(
        method="counts only",
        settings={},
        risk=Risk(linkage=None, interval=None),
        information_loss=None,
        unchanged_columns=None,
        released_columns=0,
    )
    report = Report(
        matching=matching_of(study),
        study=study.name,
        label=config.label,
        classes=Counted.of(study).classes,
        rows=RowCounts(
            matched=matched_people(study),
            train=people - tested if config.classifiers else 0,
            test=tested,
            unlabelled=matched_people(study) - people,
        ),
        parties={n: nothing.replace(people=each.people) for n, each in study.participants.items()},
        features=(),
        selection=SelectionMetrics(method="none"),
        patterns=JointPatterns(),
        audit=AuditMetrics(reason="No row was released, so there is nothing to audit."),
        models={},
        settings=reported_settings(study),
        versions=library_versions(),
        warnings=[study.warning] * bool(study.warning),
    )
    results = StoredResults(
        report=with_cost(study, report),
        trees={},
        shown_trees={},
        costs={},
        label_holders=study.label_holders,
    )
    return with_counted(study, results)
