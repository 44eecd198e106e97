"""What a sanitizer is: frozen settings, a random change in real units, and a fixed mask."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import ClassVar

from numpy.random import Generator
from pydantic import JsonValue

from ppdm.common.basics.frozen import Frozen
from ppdm.common.data.dataset import Dataset
from ppdm.common.data.group_statistics import GroupStatistics
from ppdm.common.data.mask import Mask
from ppdm.common.data.table import Positions, Table


@dataclass(frozen=True)
class SearchRange:
    """The range that tuning searches. A higher value protects more."""

    lowest: float
    highest: float
    whole: bool = False


@dataclass(frozen=True, eq=False)
class Perturbed:
    table: Table
    """The dataset's columns and rows, in its order and its real units."""
    spread: GroupStatistics = field(default_factory=GroupStatistics)
    groups: Positions | None = None
    """Each row's group, for a method that forms groups."""
    noise: Mapping[str, float] = field(default_factory=dict)
    """The strength of each column that got independent noise."""


class Sanitizer(Frozen):
    """A subclass's fields are its settings. The main one is None until it is given or tuned."""

    main_setting: ClassVar[str | None] = None
    sensitive_setting: ClassVar[str | None] = None
    """A setting on the same dial that protects the sensitive columns alone, if there is one."""

    @abstractmethod
    def perturb(self, dataset: Dataset, rng: Generator) -> Perturbed:
        """Change the features. The label is there to be read, and always leaves as it is."""

    def mask_for(self, perturbed: Table, rng: Generator) -> Mask:
        return Mask()

    def search_range(self, dataset: Dataset) -> SearchRange:
        """The range of the main setting that can work on this table."""
        raise NotImplementedError

    @property
    def pools_rare_categories(self) -> bool:
        return True

    def public_settings(self) -> dict[str, JsonValue]:
        """What the aggregator and the other parties are told. No local path belongs here."""
        return self.model_dump(mode="json", exclude_none=True)
