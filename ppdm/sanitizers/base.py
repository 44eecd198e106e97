"""What a sanitizer is: frozen settings, a random change in real units, and a fixed disguise."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, ClassVar, Self

from numpy.random import Generator
from pydantic import JsonValue

from ppdm.common.basics.frozen import Frozen
from ppdm.common.data.dataset import Dataset
from ppdm.common.data.disguise import Disguise, Levels
from ppdm.common.data.group_statistics import GroupStatistics
from ppdm.common.data.table import Positions, Rows, Table
from ppdm.common.model.release import LevelNoise
from ppdm.measures.anonymity.classes import equivalence_classes
from ppdm.sanitizers.channels import Channel, exact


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
    """The strength of each column that got independent noise on the raw scale."""
    level_noise: Mapping[str, LevelNoise] = field(default_factory=dict)
    levels: Mapping[str, Levels] = field(default_factory=dict)
    """Of each number that was cut into levels."""
    distinct_groups: Positions | None = None
    """The groups again, where they and not the released rows are all that tells people apart:
    some cells were shuffled within them, or their variances leave too."""


class Sanitizer(Frozen):
    """A subclass's fields are its settings. The main one is None until it is given or tuned."""

    main_setting: ClassVar[str | None] = None
    sensitive_setting: ClassVar[str | None] = None
    """Like the main setting, for the sensitive columns alone, if there is one."""
    states_likelihood: ClassVar[bool] = False
    """`channels` gives P(released row | person), so linkage has a bound."""
    draws_nothing: ClassVar[bool] = False
    """The table decides each person's released row, but for a shuffle within group and class."""
    forms_groups: ClassVar[bool] = False
    """It puts rows into groups of at least k."""
    independent_columns: ClassVar[bool] = False
    """What a column leaves as does not depend on which other columns are released."""
    may_change_nothing: ClassVar[bool] = False
    unsafe_to_publish: ClassVar[str | None] = None
    """Why someone who knows some of a published table's columns could read the others."""
    unstated_settings: ClassVar[Mapping[str, JsonValue]] = {}
    """What a stored release was made with if it does not say, as the setting came later."""

    @property
    def main_value(self) -> float | None:
        return dict(self).get(self.main_setting or "")

    @property
    def needs_tuning(self) -> bool:
        return self.main_setting is not None and self.main_value is None

    def at(self, main_value: float) -> Self:
        assert self.main_setting is not None
        return self.replace(**{self.main_setting: main_value})

    def at_least(self, other: Self) -> Self:
        """These settings, raised wherever the other's protect more."""
        values = [each.main_value for each in (self, other) if each.main_value is not None]
        return self.at(max(values)) if values else self

    def draws_nothing_on(self, dataset: Dataset) -> bool:
        return self.draws_nothing

    def by_class(self, dataset: Dataset, people: Positions) -> list[tuple[Self, Rows]]:
        """The settings that these people's rows get, each with its part of them."""
        return [(self, slice(None))]

    @property
    def can_redraw_missing(self) -> bool:
        """`redraw_missing` can hide which cells of a column are missing."""
        return False

    @property
    def redrawn_missing(self) -> tuple[str, ...]:
        """The columns whose missing cells are redrawn."""
        return ()

    @property
    def raised_columns(self) -> tuple[str, ...]:
        """The columns that are named for more protection than the rest."""
        return ()

    def setting(self, name: str) -> Any:
        """None where the method has no such setting."""
        return dict(self).get(name)

    @abstractmethod
    def perturb(self, dataset: Dataset, rng: Generator) -> Perturbed:
        """Change the features. The label is there to be read, and always leaves as it is."""

    def channels(self, dataset: Dataset, rng: Generator) -> list[list[Channel]]:
        """Independent channels that together tell at least as much as `perturb` does.

        With `independent_columns`, there is one list for each feature, in order.
        """
        if not self.draws_nothing:
            raise NotImplementedError(f"{type(self).__name__} cannot state its likelihood.")
        perturbed = self.perturb(dataset, rng)
        groups = perturbed.distinct_groups
        return [[exact(equivalence_classes(perturbed.table) if groups is None else groups)]]

    def disguise_for(self, perturbed: Table, rng: Generator) -> Disguise:
        return Disguise()

    def search_range(self, dataset: Dataset) -> SearchRange:
        """The range of the main setting that can work on this table."""
        raise NotImplementedError

    @property
    def pools_rare_categories(self) -> bool:
        return True

    def public_settings(self) -> dict[str, JsonValue]:
        """What the aggregator and the other parties are told. No local path belongs here."""
        return self.model_dump(mode="json", exclude_none=True)
