"""What the aggregator keeps of a study's tables and odds ratios. No exact table is among it."""

from __future__ import annotations

from typing import ClassVar

from ppdm.common.basics.versions import library_versions
from ppdm.common.model.count_answers import CrossTable, OddsRatio, RatioModel
from ppdm.common.model.metrics import (
    AuditMetrics,
    JointPatterns,
    PartyMetrics,
    Report,
    Risk,
    RowCounts,
    SelectionMetrics,
)
from ppdm.common.protocol.counts import count_budget
from ppdm.common.protocol.tabulation import Bands, Outcome, TabulationPlan
from ppdm.server.steps.matching.matches import matching_of
from ppdm.server.store.joint_records import StepRecord
from ppdm.server.store.results import StoredResults
from ppdm.server.store.study import Study

_SETTINGS_OF_COUNTS = {"parties", "id_matching", "purpose", "classifiers"}
_SETTINGS_OF_COUNTS |= {"tables", "odds_ratios", "label_bands", "match_on", "optional_parties"}


class NamedBands(StepRecord):
    """What the first round showed, and the second."""

    file_name: ClassVar = "bands.json"
    columns: dict[str, Bands]
    outcome: Outcome | None
    plan: TabulationPlan


class Tabulated(StepRecord):
    file_name: ClassVar = "tabulated.json"
    tables: tuple[CrossTable, ...] | None = None
    odds_ratios: tuple[OddsRatio, ...] | None = None
    odds_model: RatioModel | None = None
    exact_counts: int
    warnings: tuple[str, ...] = ()


def budget_left(study: Study) -> int:
    """For the screening."""
    spent = Tabulated.of(study).exact_counts if study.config.counted_columns else 0
    return count_budget(study.matched_rows) - spent


def with_tabulated(study: Study, report: Report) -> Report:
    if not study.config.counted_columns:
        return report
    found = Tabulated.of(study)
    return report.replace(
        tables=found.tables,
        odds_ratios=found.odds_ratios,
        odds_model=found.odds_model,
        audit=report.audit.replace(exact_counts=found.exact_counts),
        warnings=(*report.warnings, *found.warnings),
    )


def results_of_counts(study: Study) -> StoredResults:
    """For a study that releases no row."""
    config, outcome = study.config, NamedBands.of(study).outcome
    unlabelled = study.matched_rows - outcome.people if outcome else 0
    nothing = PartyMetrics(
        method="counts only",
        settings={},
        risk=Risk(linkage=None, interval=None),
        information_loss=None,
        unchanged_columns=None,
        released_columns=0,
    )
    settings = config.model_dump(mode="json", include=_SETTINGS_OF_COUNTS, exclude_none=True)
    report = Report(
        matching=matching_of(study),
        study=study.name,
        label=config.label,
        classes=(),
        rows=RowCounts(matched=study.matched_rows, train=0, test=0, unlabelled=unlabelled),
        parties={n: nothing.replace(people=each.people) for n, each in study.participants.items()},
        features=(),
        selection=SelectionMetrics(method="none"),
        patterns=JointPatterns(),
        audit=AuditMetrics(reason="No row was released, so there is nothing to audit."),
        models={},
        settings=settings | {"min_leaf": config.leaf_size(0)},
        versions=library_versions(),
        warnings=[study.warning] * bool(study.warning),
    )
    return StoredResults(
        report=with_tabulated(study, report),
        trees={},
        shown_trees={},
        costs={},
        label_holders=study.label_holders,
    )
