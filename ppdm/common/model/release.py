"""A party's sanitized table, with what was measured on it."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

from pydantic import Field

from ppdm.common.basics.frozen import Frozen
from ppdm.common.data.disguise import Disguise
from ppdm.common.data.group_statistics import GroupStatistics
from ppdm.common.data.table import Table
from ppdm.common.model.metrics import ColumnRisk, PartyMetrics

MAX_STRENGTH = 1000


class LevelNoise(Frozen):
    """The noise on one column's levels. With the column, it gives the transition matrix."""

    strength: float = Field(ge=0, le=MAX_STRENGTH)
    kind: Literal["ordered", "category"]
    redraws_missing: bool = False
    """A missing cell is redrawn like a category, so that it can appear and vanish."""


@dataclass(frozen=True, eq=False)
class Release:
    table: Table
    """The features exactly as they leave: the dataset's columns and rows, in its order."""
    disguise: Disguise
    metrics: PartyMetrics
    column_risks: tuple[ColumnRisk, ...] = ()
    spread: GroupStatistics = field(default_factory=GroupStatistics)
    noise: Mapping[str, float] = field(default_factory=dict)
    """The strength of each column that got independent noise on the raw scale."""
    level_noise: Mapping[str, LevelNoise] = field(default_factory=dict)
    """Of each column that got noise on its levels. Mining may allow for either kind."""
