"""A party's sanitized table, with what was measured on it."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field

from ppdm.common.data.group_statistics import GroupStatistics
from ppdm.common.data.mask import Mask
from ppdm.common.data.table import Table
from ppdm.common.model.metrics import ColumnRisk, PartyMetrics


@dataclass(frozen=True, eq=False)
class Release:
    table: Table
    """The features exactly as they leave: the dataset's columns and rows, in its order."""
    mask: Mask
    metrics: PartyMetrics
    column_risks: tuple[ColumnRisk, ...] = ()
    spread: GroupStatistics = field(default_factory=GroupStatistics)
    noise: Mapping[str, float] = field(default_factory=dict)
    """The strength of each column that got independent noise, for mining to allow for."""
