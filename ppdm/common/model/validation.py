"""validation.json: how a study's models did on a later batch, by its holder's own labels."""

from __future__ import annotations

from typing import Literal

from ppdm.common.basics.frozen import Frozen
from ppdm.common.model.metrics import RiskScores


class Checked(RiskScores):
    observed: dict[str, int]
    expected: dict[str, float]
    """People by class, where the expected are the sum of the risks. Of two classes, the event."""


class Group(Frozen):
    level: str
    people: int
    models: dict[str, Checked]


class Validation(Frozen):
    format: Literal[1] = 1
    study: str
    batch: str
    label: str
    event: str | None
    people: int
    """Those who were scored and have a label."""
    models: dict[str, Checked]
    by: str | None
    subgroups: tuple[Group, ...]
    warnings: tuple[str, ...]
