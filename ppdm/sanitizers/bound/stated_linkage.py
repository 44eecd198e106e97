"""A party's linkage where no attack is needed: bounded from the likelihood, or counted exactly."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from ppdm.common.data.dataset import Dataset
from ppdm.common.data.table import Floats, Positions, Table
from ppdm.common.model.metrics import LinkageBasis
from ppdm.common.model.options import SUBGROUP_FACTOR
from ppdm.measures.anonymity.classes import equivalence_classes
from ppdm.measures.linkage.bound import stratified_bound
from ppdm.measures.linkage.subgroups import Subgroup
from ppdm.sanitizers.base import Sanitizer
from ppdm.sanitizers.bound.likelihood import DRAWS, stratified_densities
from ppdm.sanitizers.bound.population import Population

_SEED = 20_100_505
"""These draws never leave. They are fixed, so that running again cannot lower a bound."""
_ROUNDS, _MIN_DRAWS, _MAX_DRAWS = 3, 32, 1000
_MARGIN = 0.93
"""Tuning aims this far under a subgroup's limit, so that other draws do not cross it."""


def linkage_basis(sanitizer: Sanitizer, dataset: Dataset) -> LinkageBasis:
    if sanitizer.draws_nothing_on(dataset):
        return "exact"
    return "bound" if sanitizer.states_likelihood else "attack"


class BoundedLinkage:
    """One table's bound under any settings. It is the method's, whichever noise is then drawn."""

    def __init__(self, population: Population, ceiling: float | None = None) -> None:
        self.population, self._own = population, own_people(population.dataset)
        self.aim = _MARGIN * SUBGROUP_FACTOR * (ceiling or np.inf)
        self._people = np.random.default_rng(_SEED).choice(self._own, DRAWS)
        self._densities: dict[tuple[str, int | None], Floats] = {}
        self._bounds: list[tuple[Sanitizer, dict[Subgroup, float]]] = []

    def __call__(self, sanitizer: Sanitizer, rivals: int | None = None) -> float:
        """With few `rivals` it is found sooner, and is looser."""
        densities, crowds = self._drawn(sanitizer, rivals), self.population.crowds(sanitizer)
        return stratified_bound(densities, crowds[self._people], crowds[self._own], len(crowds))

    def within(self, sanitizer: Sanitizer, subgroups: Sequence[Subgroup]) -> Floats:
        """Each subgroup's bound. A category's that passed with less noise still holds."""
        found: dict[Subgroup, float] = {}
        for earlier, bounds in self._bounds:
            if earlier == sanitizer:
                found |= bounds
            elif sanitizer.independent_columns and sanitizer.at_least(earlier) == sanitizer:
                found = {s: x for s, x in bounds.items() if s.column and x <= self.aim} | found
        if new := [each for each in subgroups if each not in found]:
            self._bounds.append((sanitizer, self._within(sanitizer, new)))
            found |= self._bounds[-1][1]
        return np.array([found[each] for each in subgroups])

    def _within(self, sanitizer: Sanitizer, subgroups: list[Subgroup]) -> dict[Subgroup, float]:
        """Everyone's draws come first. A class gets more, and so does whatever seems exposed."""
        rng, crowds = np.random.default_rng([_SEED, 2]), self.population.crowds(sanitizer)
        shared = self._drawn(sanitizer, None)
        people = {each: self._people[each.holds(self._people)] for each in subgroups}
        densities = {each: shared[each.holds(self._people)] for each in subgroups}

        def bound(each: Subgroup) -> float:
            if not len(people[each]):
                return 1.0
            sizes = crowds[people[each]], crowds[each.members]
            return stratified_bound(densities[each], *sizes, len(crowds))

        found = {each: bound(each) for each in subgroups}
        for _ in range(_ROUNDS):
            few = (each for each in subgroups if len(people[each]) < _MAX_DRAWS)
            unsure = [each for each in few if each.column is None or found[each] > self.aim]
            if not unsure:
                break
            draws = min(max(DRAWS // len(unsure), _MIN_DRAWS), _MAX_DRAWS)
            more = np.array([rng.choice(each.members, draws) for each in unsure])
            scores = stratified_densities(self.population, sanitizer, more.ravel(), rng)
            for each, drawn, scored in zip(unsure, more, scores.reshape(more.shape), strict=True):
                people[each] = np.append(people[each], drawn)
                densities[each] = np.append(densities[each], scored)
                found[each] = bound(each)
        return found

    def _drawn(self, sanitizer: Sanitizer, rivals: int | None) -> Floats:
        if (key := (repr(sanitizer), rivals)) not in self._densities:
            rng = np.random.default_rng([_SEED, 1])
            found = stratified_densities(self.population, sanitizer, self._people, rng, rivals)
            self._densities[key] = found
        return self._densities[key]


def exact_linkage(
    dataset: Dataset, released: Table, groups: Positions | None, subgroups: Sequence[Subgroup]
) -> tuple[float, Floats]:
    """Everyone's and each subgroup's. Replaying the method finds one in each set of like rows."""
    alike = equivalence_classes(released) if groups is None else groups
    if dataset.label is not None:
        alike = alike * (len(dataset.label.names) + 1) + dataset.label.codes + 1
    own = own_people(dataset)
    sizes = np.bincount(alike[own], minlength=alike.max() + 1).clip(1)
    within = [np.mean(1 / sizes[alike[each.members]]).round(12) for each in subgroups]
    return len(np.unique(alike[own])) / len(own), np.array(within)


def own_people(dataset: Dataset) -> Positions:
    """Those whom an optional party lacks look alike, and must not water down its people's risk."""
    if dataset.has_record is None or not dataset.has_record.any():
        return np.arange(dataset.rows)
    return np.flatnonzero(dataset.has_record)
