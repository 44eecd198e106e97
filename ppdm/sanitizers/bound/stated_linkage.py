"""A party's linkage where no attack is needed: bounded from the likelihood, or counted exactly."""

from __future__ import annotations

import numpy as np

from ppdm.common.data.dataset import Dataset
from ppdm.common.data.table import Positions, Table
from ppdm.common.model.metrics import LinkageBasis
from ppdm.measures.anonymity.classes import equivalence_classes
from ppdm.measures.linkage.bound import stratified_bound
from ppdm.sanitizers.base import Sanitizer
from ppdm.sanitizers.bound.likelihood import stratified_densities
from ppdm.sanitizers.bound.population import Population

_DRAWS = 4000
_SEED = 20_100_505


def linkage_basis(sanitizer: Sanitizer, dataset: Dataset) -> LinkageBasis:
    if sanitizer.draws_nothing_on(dataset):
        return "exact"
    return "bound" if sanitizer.states_likelihood else "attack"


class BoundedLinkage:
    """One table's bound under any settings. It is the method's, whichever noise is then drawn."""

    def __init__(self, population: Population) -> None:
        self._population = population
        self._found: dict[tuple[str, int | None], float] = {}

    def __call__(self, sanitizer: Sanitizer, rivals: int | None = None) -> float:
        """With few `rivals` it is found sooner, and is looser."""
        if (key := (repr(sanitizer), rivals)) not in self._found:
            # These draws never leave. They are fixed, so that running again cannot lower the bound.
            population, rng = self._population, np.random.default_rng(_SEED)
            own = _own_people(population.dataset)
            people = own[rng.integers(len(own), size=_DRAWS)]
            densities, strata = stratified_densities(population, sanitizer, people, rng, rivals)
            sizes = np.bincount(strata if len(own) == len(strata) else strata[own])
            held = np.flatnonzero(sizes)
            densities += np.log(len(own) / len(strata))
            places = held.searchsorted(strata[people])
            self._found[key] = stratified_bound(densities, places, sizes[held])
        return self._found[key]


def exact_linkage(dataset: Dataset, released: Table, groups: Positions | None) -> float:
    """Whoever replays the method finds one person in each set of rows that look alike."""
    classes = equivalence_classes(released) if groups is None else groups
    if dataset.label is not None:
        classes = classes * (len(dataset.label.names) + 1) + dataset.label.codes + 1
    own = _own_people(dataset)
    return len(np.unique(classes[own])) / len(own)


def _own_people(dataset: Dataset) -> Positions:
    """Those whom an optional party lacks look alike, and must not water down its people's risk."""
    if dataset.has_record is None or not dataset.has_record.any():
        return np.arange(dataset.rows)
    return np.flatnonzero(dataset.has_record)
