"""Mondrian: cut the table into regions, and release each region's centre.

Alishahi and Zannone use it for k-anonymity, l-diversity and t-closeness. It does not protect
against a join with other columns about the same people, nor, with k alone, against a group whose
members all have one label.
"""

import math
from pathlib import Path
from typing import ClassVar, Literal, Self

from numpy.random import Generator
from pydantic import Field, model_validator

from ppdm.common.data.dataset import Dataset
from ppdm.sanitizers.base import Perturbed
from ppdm.sanitizers.methods.groups.guarantee import Guarantee
from ppdm.sanitizers.methods.groups.hierarchies import read_hierarchies
from ppdm.sanitizers.methods.groups.method import (
    ColumnNames,
    GroupMethod,
    generalized,
    quasi_identifiers_of,
    steering,
)
from ppdm.sanitizers.methods.groups.partition import partition


class Mondrian(GroupMethod):
    states_likelihood: ClassVar[bool] = True
    draws_nothing: ClassVar[bool] = True

    l: float | None = Field(None, ge=1)  # noqa: E741
    diversity: Literal["distinct", "entropy"] = "distinct"
    t: float | None = Field(None, ge=0, le=1)
    hierarchies: Path | None = Field(None, exclude=True)
    """A local path, so it is excluded from the settings that others see."""
    quasi_identifiers: ColumnNames | None = None
    spread: bool = False

    @model_validator(mode="after")
    def _diversity_needs_l(self) -> Self:
        if self.diversity == "entropy" and self.l is None:
            raise ValueError("diversity=entropy does nothing without l. Set l too, such as l=2")
        return self

    def perturb(self, dataset: Dataset, rng: Generator) -> Perturbed:
        guarantee = Guarantee(
            dataset,
            self.least_size,
            distinct=math.ceil(self.l) if self.l and self.diversity == "distinct" else None,
            entropy_l=self.l if self.diversity == "entropy" else None,
            t=self.t,
            hierarchies=read_hierarchies(self.hierarchies, dataset.labelled()),
        )
        guarantee.check_possible()
        columns = quasi_identifiers_of(guarantee, self.quasi_identifiers)
        groups = partition(steering(columns, dataset), guarantee)
        return generalized(guarantee, columns, groups, rng, self.spread)
