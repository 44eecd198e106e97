"""The bound at an optional party, against the best attacker who knows whom it holds."""

import numpy as np
import pytest

from ppdm.common.data.dataset import Dataset
from ppdm.common.data.no_record import with_no_record
from ppdm.common.data.table import Categories, Table
from ppdm.measures.linkage.bound import linkage_bound
from ppdm.sanitizers.bound.likelihood import information_densities
from ppdm.sanitizers.bound.population import Population
from ppdm.sanitizers.bound.stated_linkage import BoundedLinkage
from ppdm.sanitizers.methods.controlled_noise import ControlledNoise

PEOPLE = 1000


def optional_party(own):
    rng, rows = np.random.default_rng(0), np.arange(PEOPLE)
    table = Table({n: Categories.of(rng.permutation(np.resize(list("abcd"), own))) for n in "xyz"})
    return Dataset(with_no_record(table.take, rows, own), has_record=rows < own)


def linked_share(dataset, own, strength):
    """Of its own people. A released cell is kept, or drawn from the column's shares."""
    rng, kept, hits = np.random.default_rng(1), 1 / (1 + strength), []
    for _ in range(200):
        released = ControlledNoise(strength=strength).perturb(dataset, rng).table
        likelihood = np.ones((own, own))
        for name, column in dataset.features.items():
            cells, shares = released[name].codes[:own, None], column.counts() / PEOPLE
            likelihood *= kept * (cells == column.codes[:own]) + (1 - kept) * shares[cells]
        hits.append(np.mean(likelihood.argmax(axis=1) == np.arange(own)))
    return np.mean(hits)


@pytest.mark.parametrize(("own", "strength"), [(40, 0.3), (40, 3.0), (200, 1.0)])
def test_the_ceiling_is_held_among_the_partys_own_people(own, strength):
    dataset = optional_party(own)
    attacked = linked_share(dataset, own, strength)
    assert (
        attacked
        <= BoundedLinkage(Population(dataset))(ControlledNoise(strength=strength))
        < 3 * attacked
    )


def test_the_joint_bound_counts_what_the_matching_told_the_aggregator():
    dataset, rng = optional_party(200), np.random.default_rng(0)
    noise, people = ControlledNoise(strength=1.0), np.tile(np.arange(PEOPLE), 4)
    scores = information_densities(
        Population(dataset), noise, people, rng, counts_label=False, prefixes=[0, 3]
    )
    assert scores[0] == pytest.approx(-np.log(np.where(people < 200, 0.2, 0.8)))
    assert linkage_bound(scores[1], PEOPLE) >= (200 * linked_share(dataset, 200, 1.0) + 1) / PEOPLE
