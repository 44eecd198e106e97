"""Trial releases of one table. All share one seed, so a figure moves with the setting alone."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from copy import copy
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.random import Generator

from ppdm.common.data.dataset import Dataset
from ppdm.common.data.disguise import Disguise
from ppdm.common.data.group_statistics import GroupStatistics
from ppdm.common.data.table import Positions, Table
from ppdm.common.model.metrics import LinkageBasis, PatternMetrics, Risk
from ppdm.common.model.options import SUBGROUP_FACTOR
from ppdm.common.model.release import LevelNoise
from ppdm.measures.disclosure.sensitive_columns import Disclosure, disclosures
from ppdm.measures.linkage.risk import Attack
from ppdm.measures.linkage.subgroups import Subgroup, subgroups_of, with_most_exposed
from ppdm.measures.utility.loss import is_unchanged
from ppdm.measures.utility.patterns import pattern_metrics
from ppdm.sanitizers.base import Perturbed, Sanitizer
from ppdm.sanitizers.bound.pooling import prepared, with_pooling
from ppdm.sanitizers.bound.population import Population
from ppdm.sanitizers.bound.stated_linkage import BoundedLinkage, exact_linkage, linkage_basis

_MAX_CELLS_KEPT = 20_000_000
_REHEARSAL_SEED = [20_100_508]


def sanitize_once(
    dataset: Dataset, sanitizer: Sanitizer, rng: Generator, disguise: Disguise | None = None
) -> tuple[Perturbed, Disguise]:
    """Pool, perturb and choose the disguise. `disguise.apply(table)` is what leaves."""
    dataset = prepared(dataset, sanitizer)
    perturbed = sanitizer.perturb(dataset, rng)
    if disguise is None:
        disguise = sanitizer.disguise_for(perturbed.table, rng).with_levels(perturbed.levels)
        if sanitizer.pools_rare_categories:
            disguise = with_pooling(disguise, dataset.features)
    return perturbed, disguise


@dataclass(frozen=True, eq=False)
class CandidateRelease:
    dataset: Dataset
    sanitizer: Sanitizer
    table: Table
    """Exactly as it would leave."""
    disguise: Disguise
    spread: GroupStatistics
    noise: Mapping[str, float]
    level_noise: Mapping[str, LevelNoise]
    groups: Positions | None
    distinct_groups: Positions | None
    bounded_linkage: BoundedLinkage
    subgroups: Sequence[Subgroup]
    approximate: bool

    @cached_property
    def basis(self) -> LinkageBasis:
        return linkage_basis(self.sanitizer, self.dataset)

    @cached_property
    def risk(self) -> Risk:
        if not self.dataset.features:
            return Risk(linkage=None, interval=None)
        if self.basis == "attack":
            return self.attack.risk.replace(linkage_basis=self.basis)
        if self.basis == "exact":
            stated = self.dataset, self.table, self.distinct_groups, self.subgroups
            linkage, within = exact_linkage(*stated)
        else:
            linkage = self.bounded_linkage(self.sanitizer)
            within = self.bounded_linkage.within(self.sanitizer, self.subgroups)
        return with_most_exposed(self.attack.interval_risk, self.subgroups, within).replace(
            linkage=linkage,
            linkage_ci=(linkage if self.basis == "exact" else 0.0, linkage),
            linkage_basis=self.basis,
        )

    @property
    def upper_risk(self) -> float:
        """What the ceiling holds. A figure from a sample counts at the top of its interval."""
        risk = self.risk
        subgroup = max(risk.most_exposed_class or 0.0, risk.most_exposed_category or 0.0)
        attacked = self.attack.upper_limit if self.basis == "attack" else risk.linkage or 0.0
        return max(attacked, self.attack.interval_upper_limit, subgroup / SUBGROUP_FACTOR)

    @cached_property
    def attack(self) -> Attack:
        # With few rows least squares cannot undo a rotation, though other attacks can.
        shown = self.undisguised if self.disguise.rotation else self.table
        return Attack(
            self.dataset.features,
            shown,
            self.dataset.label,
            groups=self.groups,
            subgroups=self.subgroups,
            approximate=self.approximate,
        )

    @cached_property
    def undisguised(self) -> Table:
        return self.disguise.invert(self.table)

    @cached_property
    def disclosures(self) -> dict[str, Disclosure]:
        return disclosures(self.dataset, self.undisguised) if self.dataset.protected else {}

    @cached_property
    def patterns(self) -> PatternMetrics:
        labelled = self.dataset.labelled
        return pattern_metrics(labelled(), labelled(self.undisguised), self.dataset.sensitive)

    @cached_property
    def changes_nothing(self) -> bool:
        return all(
            map(
                is_unchanged,
                self.dataset.features.values(),
                self.table.select(self.dataset.features).values(),
            )
        )


class CandidateReleases:
    def __init__(
        self,
        dataset: Dataset,
        rng: Generator,
        disguise: Disguise | None = None,
        ceiling: float | None = None,
        *,
        approximate: bool = False,
    ) -> None:
        self.dataset, self.disguise, self._approximate = dataset, disguise, approximate
        self.bounded_linkage = BoundedLinkage(Population(dataset), ceiling)
        self.subgroups = subgroups_of(dataset, ceiling)
        self._seed = rng.integers(2**63, size=4)
        self._kept: list[CandidateRelease] = []

    def rehearsal(self) -> CandidateReleases:
        """The same with noise that is the same in every run, and so must never leave."""
        other = copy(self)
        other._seed, other._kept = np.array(_REHEARSAL_SEED), []
        return other

    def of(self, sanitizer: Sanitizer) -> CandidateRelease:
        made = [candidate.sanitizer for candidate in self._kept]
        if sanitizer in made:
            return self._kept[made.index(sanitizer)]
        cells = self.dataset.rows * len(self.dataset.features)
        # Let go before the next is made: a large table has room for one candidate only.
        del self._kept[min(_MAX_CELLS_KEPT // max(cells, 1), 3) :]
        rng = np.random.default_rng(self._seed)
        perturbed, disguise = sanitize_once(self.dataset, sanitizer, rng, self.disguise)
        table = disguise.apply(perturbed.table)
        table = table.updated({name: column.compact() for name, column in table.categories.items()})
        self._kept.insert(
            0,
            CandidateRelease(
                self.dataset,
                sanitizer,
                table,
                disguise,
                perturbed.spread,
                perturbed.noise,
                perturbed.level_noise,
                perturbed.groups,
                perturbed.distinct_groups,
                self.bounded_linkage,
                self.subgroups,
                self._approximate,
            ),
        )
        return self._kept[0]
