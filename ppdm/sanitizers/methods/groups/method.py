"""The base of the methods that put rows into groups of at least k."""

import csv
from collections.abc import Sequence
from typing import Annotated, Any, ClassVar, Self

from numpy.random import Generator
from pydantic import BeforeValidator, Field

from ppdm.common.basics.errors import InputError
from ppdm.common.basics.names import match_column
from ppdm.common.data.dataset import Dataset
from ppdm.common.data.group_statistics import GroupStatistics
from ppdm.common.data.table import Positions, Table
from ppdm.measures.anonymity.classes import equivalence_classes
from ppdm.sanitizers.base import Perturbed, Sanitizer, SearchRange
from ppdm.sanitizers.methods.groups.centres import centres_of, statistics_of
from ppdm.sanitizers.methods.groups.guarantee import Guarantee
from ppdm.sanitizers.methods.groups.shuffling import shuffled_within, split_by_label


def _listed(value: Any) -> Any:
    """Read the text a,"b, c" as a line of CSV."""
    if not isinstance(value, str):
        return value
    fields = next(csv.reader([" ".join(value.splitlines())], skipinitialspace=True))
    return tuple(name.strip() for name in fields if name.strip())


ColumnNames = Annotated[tuple[str, ...], Field(min_length=1), BeforeValidator(_listed)]


class GroupMethod(Sanitizer):
    main_setting: ClassVar[str | None] = "k"
    forms_groups: ClassVar[bool] = True
    distinct: ClassVar[str] = "l"
    """The setting that asks for so many distinct values in a group."""

    k: int | None = Field(None, ge=1)

    def search_range(self, dataset: Dataset) -> SearchRange:
        return SearchRange(2, max(dataset.rows, 2), whole=True)

    def diverse(self) -> Self:
        """With two classes or more in every group, unless these settings say how many."""
        is_said = self.setting("l") or self.setting("p")
        return self if is_said else self.replace(**{self.distinct: 2})

    @property
    def least_size(self) -> int:
        if self.k is None:
            raise ValueError("k must be given or tuned before the method runs.")
        return self.k


def quasi_identifiers_of(guarantee: Guarantee, named: Sequence[str] | None = None) -> Table:
    """The columns that a group must share: those named, or all that are not protected."""
    dataset = guarantee.dataset
    wanted = set(dataset.features) - set(guarantee.protected)
    if named is not None:
        # A joint study may have left some at home. If it left all, the rest take their place.
        known = dict.fromkeys([*dataset.labelled(), *dataset.all_columns])
        matched = (match_column(name, known) for name in named)
        chosen = [name for name in matched if name in dataset.labelled()]
        for name in chosen:
            if name not in wanted:
                role = "the label" if name == dataset.label_name else "protected by l or t"
                raise InputError(f"{name!r} is {role}, so leave it out of quasi_identifiers.")
        wanted = set(chosen) or wanted
    return dataset.features.select(name for name in dataset.features if name in wanted)


def steering(quasi_identifiers: Table, dataset: Dataset) -> Table:
    """The columns that decide who is grouped with whom.

    Groups formed on a sensitive column would each hold one value of it, which would leave true.
    """
    others = [name for name in quasi_identifiers if name not in dataset.sensitive]
    return quasi_identifiers.select(others) if others else quasi_identifiers


def generalized(
    guarantee: Guarantee, quasi_identifiers: Table, groups: Positions, rng: Generator, spread: bool
) -> Perturbed:
    """The release in which each group's quasi-identifiers are replaced by its centre.

    The other columns keep their values, and are shuffled together among the rows that share a
    group and a label. As a set of rows that is the textbook release, but a row's place, which
    joins it to the other parties' columns, no longer says whose values these are.
    """
    dataset = guarantee.dataset
    centres = centres_of(quasi_identifiers, groups)
    table = dataset.features.updated(centres.take(groups))
    if others := [name for name in table if name not in quasi_identifiers]:
        donors = shuffled_within(split_by_label(groups, dataset.label), rng)
        table = table.updated(table.select(others).take(donors))
    guarantee.verify(table, equivalence_classes(table.select(quasi_identifiers)))
    return Perturbed(
        table,
        statistics_of(quasi_identifiers, groups, centres) if spread else GroupStatistics(),
        groups,
        distinct_groups=groups if spread or others else None,
    )
