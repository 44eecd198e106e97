"""report.json as typed values. Shares run from 0 to 1; None means there was nothing to measure."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Annotated, Any, Literal, Self

from pydantic import Field, JsonValue, model_validator

from ppdm.common.basics import limits
from ppdm.common.basics.frozen import Frozen
from ppdm.common.model.count_answers import (
    CrossTable,
    Described,
    HazardRatio,
    NoisyTables,
    OddsRatio,
    Ratio,
    RatioModel,
    SurvivalCurve,
)

REPORT_FORMAT = 1
_GROUP_METHODS_OF_RELEASE_1 = ("microaggregation", "mondrian", "slicing", "overlapped-slicing")

Share = Annotated[float, Field(ge=0, le=1)]
Interval = tuple[Share, Share]
"""A 95% confidence interval."""
LinkageBasis = Literal["bound", "exact", "attack"]
Tally = Annotated[int, Field(ge=0, le=10**12)]


class Risk(Frozen):
    linkage: Share | None = None
    interval: Share | None = None
    linkage_ci: Interval | None = None
    interval_ci: Interval | None = None
    linkage_basis: LinkageBasis | None = None
    """A bound on every attacker, an exact count, or what one attack found, as in release 1."""
    disclosure: Share | None = None
    """The highest among the sensitive columns. Its limit is apart from the ceiling."""
    most_exposed_class: Share | None = None
    most_exposed_category: Share | None = None
    """Linkage among those people alone. Each may reach twice the ceiling."""

    @property
    def is_bounded(self) -> bool:
        """Whether no attacker does better than `linkage`."""
        return self.linkage_basis in ("bound", "exact")

    @property
    def highest(self) -> float:
        """The figure that a ceiling bounds."""
        return max(self.linkage or 0.0, self.interval or 0.0)


class JointRisk(Risk):
    """Of the merged table. Only a simulation can attack it, so a real study has only the bound."""

    bound: Share | None = None
    """On linkage, at the top of its confidence interval."""
    max_risk: Share | None = None
    """A joint study's ceiling."""


class ColumnRisk(Frozen):
    """Stays with the party that owns the column."""

    column: str
    interval: Share | None = None
    guessed_exactly: Share | None = None
    inference: float | None = None
    """Sensitive columns only: a classifier's accuracy on the release, less a blind guess's."""
    disclosure: Share | None = None
    disclosure_by_label: Share | None = None
    """Sensitive columns only: the disclosure, and what the label alone gives away."""


class PatternMetrics(Frozen):
    hiding_failure: Share | None = None
    misses_cost: Share | None = None
    artifactual_patterns: Share | None = None
    original_patterns: Tally | None = None
    released_patterns: Tally | None = None
    sensitive_patterns: Tally | None = None
    """None where no column is marked: the first two figures then cover all, and add up to 1."""


class JointPatterns(PatternMetrics):
    """The intervals are there where the pairs across parties were sampled."""

    hiding_failure_ci: Interval | None = None
    misses_cost_ci: Interval | None = None
    artifactual_patterns_ci: Interval | None = None


class PartyMetrics(PatternMetrics):
    """All that a party tells the aggregator about its release."""

    method: str = Field(max_length=64)
    settings: dict[str, JsonValue]
    forms_groups: bool = False
    max_risk: Share | None = None
    """The ceiling that this release was held to, if any."""
    max_disclosure: Share | None = None
    """The limit on disclosure, given or default, where a column is marked sensitive."""
    risk: Risk
    information_loss: Share | None
    unchanged_columns: Share | None
    people: Tally | None = None
    released_columns: Tally | None = None
    """Its head count before matching, and its columns but the label. The aggregator counts both."""

    @property
    def has_groups(self) -> bool:
        """Release 1 did not say which of its methods form groups."""
        return self.forms_groups or self.method in _GROUP_METHODS_OF_RELEASE_1


class RowCounts(Frozen):
    matched: Tally
    train: Tally
    test: Tally
    unlabelled: Tally


class Matching(Frozen):
    """How the study's people were found, with `match_on`, `optional_parties` or `sites`."""

    full_key: Tally | None = None
    weaker_keys: Tally | None = None
    left_apart: Tally | None = None
    """Pairs of records that share a match key but for unlike given names, as twins do."""
    no_record: dict[str, Tally] = Field(default_factory=dict)
    """By optional party, the people whom it lacks."""
    sites: dict[str, dict[str, Tally]] = Field(default_factory=dict)
    """By party and site, the people who count there."""
    at_earlier_site: dict[str, Tally] = Field(default_factory=dict)
    """By site, those of its people who count at a site that is listed before it."""


class FeatureScore(Frozen):
    party: str
    column: str
    score: float | None
    selected: bool
    released: bool = True


class SelectionMetrics(Frozen):
    method: str
    cutoff: float | None = None
    note: str | None = None


class ClassPerformance(Frozen):
    precision: Share | None
    recall: Share | None
    f1: Share | None
    rows: Tally


class CalibrationPoint(Frozen):
    people: Tally
    predicted: Share
    observed: Share
    observed_ci: Interval


class RiskScores(Frozen):
    """With more than two classes there is only the AUC, of each against the rest, averaged."""

    auc: Share | None = None
    auc_ci: Interval | None = None
    brier: Share | None = None
    calibration_slope: float | None = None
    calibration_slope_ci: tuple[float, float] | None = None
    calibration: tuple[CalibrationPoint, ...] = ()
    """From the lowest predicted risk."""


class CombinedScores(RiskScores):
    """Of a label holder's own model with the other parties' points added."""

    gain_ci: tuple[float, float] | None = None
    """Of its AUC less that of the holder's model alone."""


class Performance(RiskScores):
    """Precision, recall and F1 are macro averages."""

    accuracy: Share
    accuracy_ci: Interval
    error_rate: Share
    precision: Share
    recall: Share
    f1: Share
    majority_rate: Share
    weighted: ClassPerformance
    per_class: dict[str, ClassPerformance]
    confusion: tuple[tuple[Tally, ...], ...]
    """A row for each true class and a column for each predicted one, in the report's order."""
    rows: Tally


class RiskBand(Frozen):
    people: int = Field(ge=1, le=limits.MAX_ROWS)
    cases: Tally
    predicted: Share
    """Their mean predicted risk, without class weights."""

    @model_validator(mode="after")
    def _cases_are_people(self) -> Self:
        if self.cases > self.people:
            raise ValueError("a risk band has more cases than people")
        return self


class RiskBands(Frozen):
    """The test rows on their true values, from the highest predicted risk to the lowest."""

    outcome: str
    """The event."""
    bands: tuple[RiskBand, ...]


class PredictionGroup(Frozen):
    """Test people for whom a tree predicts much the same, on their true values."""

    people: tuple[Tally, ...]
    shares: tuple[Share, ...]
    """Both by class: how many are in it, and its mean probability without class weights."""


class ExpectedValuePerformance(Frozen):
    r2: float | None
    mean_absolute_error: float
    error_of_the_mean: float
    """The mean absolute error of always predicting the training rows' mean."""


class ModelMetrics(Frozen):
    leaves: Tally | None = None
    artifactual_patterns: Share | None = None
    """Of the tree as it was mined."""
    corrected_rules: Tally | None = None
    """The mined rules that the audit's true counts merged, or gave another class."""
    on_released: Performance | None = None
    on_original: Performance | RiskScores | None = None
    """No count shows which of many classes a scorecard predicts, so it then has no accuracy."""
    risk_bands: RiskBands | None = None
    prediction_groups: tuple[PredictionGroup, ...] | None = None
    """With label_bands."""
    variant: str | None = None
    """What ran, where that differs from the classifier's usual form."""
    reason: str | None = None
    """Why the audit's figures are None."""


class AuditMetrics(Frozen):
    rows: Tally = 0
    columns: Tally = 0
    sampled: bool = False
    reason: str | None = None
    """Why there was no audit."""
    exact_counts: Tally | None = None
    """The free counts in all of the study's tables of columns."""
    pairs: Tally | None = None
    counted_pairs: Tally | None = None
    """The pairs of columns across parties, and how many of them the budget paid for."""


class Privacy(Frozen):
    """What the study's noisy counts cost each person in it."""

    epsilon: float = Field(ge=0)
    delta: Share
    rho: float = Field(ge=0)
    whole_study: bool
    """Nothing else left, besides the tokens and the predictions."""


class Report(Frozen):
    """It holds no clock time, so that a study run again with the same seed gives the same file."""

    format: Literal[1] = 1
    study: str
    label: str
    classes: tuple[str, ...]
    event: str | None = None
    """The class of two that risks and ratios are about."""
    rows: RowCounts
    matching: Matching | None = None
    parties: dict[str, PartyMetrics]
    features: tuple[FeatureScore, ...]
    """Best first."""
    selection: SelectionMetrics
    patterns: JointPatterns
    audit: AuditMetrics
    models: dict[str, ModelMetrics]
    baseline: dict[str, Performance] | None = None
    alone: dict[str, Performance | RiskScores] | None = None
    combined: CombinedScores | None = None
    expected_values: dict[str, ExpectedValuePerformance] | None = None
    """A label holder adds these three to its own copy."""
    joint_risk: JointRisk | None = None
    privacy: Privacy | None = None
    odds_ratios: tuple[OddsRatio, ...] | None = None
    odds_model: RatioModel | None = None
    tables: tuple[CrossTable, ...] | None = None
    description: tuple[Described, ...] | None = None
    hazard_ratios: tuple[HazardRatio, ...] | None = None
    hazard_model: RatioModel | None = None
    survival_curves: tuple[SurvivalCurve, ...] | None = None
    noisy_tables: NoisyTables | None = None
    settings: dict[str, JsonValue]
    versions: dict[str, str]
    warnings: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()

    @property
    def is_counts_only(self) -> bool:
        return self.settings.get("classifiers") in ([], ["scorecard"])

    @property
    def ratios(self) -> dict[str, tuple[Sequence[Ratio], RatioModel]]:
        """By their kind."""
        odds, hazards = (self.odds_ratios, self.odds_model), (self.hazard_ratios, self.hazard_model)
        kinds = {"odds": odds, "hazard": hazards}
        return {kind: (own or (), model) for kind, (own, model) in kinds.items() if model}

    def to_dict(self) -> dict[str, Any]:
        """The content of report.json."""
        optional = ["baseline", "alone", "combined", "expected_values", "joint_risk", "privacy"]
        optional += ["odds_ratios", "odds_model", "tables"]
        optional += ["description", "hazard_ratios", "hazard_model"]
        optional += ["survival_curves", "noisy_tables"]
        absent = {key for key in ("event", "matching", *optional) if getattr(self, key) is None}
        return self.model_dump(mode="json", exclude=absent)


class Cost(Frozen):
    """What fitting one model took."""

    seconds: float
    peak_memory_mb: float
