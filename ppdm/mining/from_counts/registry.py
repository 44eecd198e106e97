"""The analyses that a study can ask for, and how they share its budget."""

from __future__ import annotations

from typing import Any, Protocol

from pydantic_core import to_jsonable_python

from ppdm.common.model.asking import Asking, PublicFacts, together
from ppdm.common.model.study_config import StudyConfig
from ppdm.mining.from_counts import scorecard
from ppdm.mining.from_counts.tabulation import counting, plan
from ppdm.secure.accounting import rho_of


class Analysis(Protocol):
    def is_asked(self, config: StudyConfig) -> bool: ...

    def analyse(self, facts: PublicFacts, rho: float) -> Asking[dict[str, Any]]:
        """Spends at most `rho`, and gives top-level keys of report.json."""


ANALYSES: list[tuple[Analysis, float]] = [
    (counting, 1.0),
    (scorecard, 1.0),
]
"""Each with its weight in the budget."""


def shares(config: StudyConfig) -> dict[Analysis, float]:
    asked = {analysis: weight for analysis, weight in ANALYSES if analysis.is_asked(config)}
    return {analysis: weight / sum(asked.values()) for analysis, weight in asked.items()}


def answers(facts: PublicFacts, rho: float) -> Asking[dict[str, Any]]:
    """The keys of all that the study asks for, as plain JSON, with the `warnings` of them all."""
    asked = (
        each.analyse(facts.for_models() if each is scorecard else facts.for_tables(), rho * share)
        for each, share in shares(facts.config).items()
    )
    found = yield from together(*asked)
    warnings = [warning for keys in found for warning in keys.get("warnings", ())]
    merged = {key: value for keys in found for key, value in keys.items()}
    return dict(to_jsonable_python(merged | {"warnings": warnings}))


def drowning_warning(config: StudyConfig, people: int | None) -> str | None:
    """From public facts alone. `people` may be an upper bound, such as a party's own rows."""
    share = shares(config).get(counting)
    return plan.drowning_warning(config, people, rho_of(config.epsilon) * share) if share else None
