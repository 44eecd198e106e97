"""What a generalized release may say about each row's group, beyond its centre.

From Ilavarasi and Sathiyabhama, sections 3.4.1 and 3.4.2.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field

from ppdm.common.data.table import Floats, Rows


@dataclass(frozen=True, eq=False)
class GroupStatistics:
    """By column: the group's variance of a number, or its share of each category. No NaN."""

    variances: Mapping[str, Floats] = field(default_factory=dict)
    shares: Mapping[str, Mapping[str, Floats]] = field(default_factory=dict)

    def __bool__(self) -> bool:
        return bool(self.variances or self.shares)

    def take(self, rows: Rows) -> GroupStatistics:
        return GroupStatistics(
            {column: values[rows] for column, values in self.variances.items()},
            {
                column: {category: values[rows] for category, values in shares.items()}
                for column, shares in self.shares.items()
            },
        )
