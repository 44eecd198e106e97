"""A party's sanitized table, with what was measured on it."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field

from ppdm.common.data.group_statistics import Spread
from ppdm.common.data.mask import Mask
from ppdm.common.data.table import Table
from ppdm.common.model.metrics import ColumnRisk, PartyFigures


@dataclass(frozen=True, eq=False)
class Release:
    table: Table
    """The features exactly as they leave: the holding's columns and rows, in its order."""
    mask: Mask
    figures: PartyFigures
    column_risks: tuple[ColumnRisk, ...] = ()
    spread: Spread = field(default_factory=Spread)
    noise: Mapping[str, float] = field(default_factory=dict)
    """The strength of each column that got independent noise, for mining to allow for."""
