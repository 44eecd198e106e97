"""Replays on neighbouring columns, and attacks that know only what `private_bands` returns."""

import math
from statistics import NormalDist

import numpy as np
import pytest

from ppdm.common.data.table import Categories, Numbers
from ppdm.common.model.queries import Banding
from ppdm.secure import private_bands as module
from ppdm.secure.keystream import Keystream

SKEWED = np.random.default_rng(0).lognormal(3, 1, 900).round(1)
COMMON = ["a"] * 400 + ["b"] * 300 + ["c"] * 12 + [None] * 50


def banded(column, rho, seed=0, delta=1e-9, min_people=10):
    query = Banding(party="a", column="x", bands=4, rho=rho, delta=delta)
    return module.private_bands(column, query, Keystream(b"privacy", seed), min_people)


def cells_of(column, histogram):
    if isinstance(column, Numbers):
        return range(len(histogram))
    return [*column.compact().names, None]


def replay(monkeypatch, column, neighbour, rho):
    noisy, recorded = module._noisy, []

    def record(histogram, cost, stream):
        answer, cells = noisy(histogram, cost, stream), cells_of(column, histogram)
        recorded.append((dict(zip(cells, histogram, strict=True)), cost, answer))
        return answer

    def play(histogram, cost, stream):
        before, paid, answer = recorded.pop(0)
        now = dict(zip(cells_of(neighbour, histogram), histogram, strict=True))
        assert cost == paid
        assert sum((now.get(cell, 0) - before.get(cell, 0)) ** 2 for cell in now | before) <= 2
        # A category that only the neighbour has is not named, but for a chance of delta.
        answers = dict(zip(before, answer, strict=True))
        return np.array([answers.get(cell, 1.0) for cell in now])

    monkeypatch.setattr(module, "_noisy", record)
    bands = banded(column, rho)
    assert sum(cost for _, cost, _ in recorded) == pytest.approx(rho, rel=1e-12)
    monkeypatch.setattr(module, "_noisy", play)
    assert banded(neighbour, rho) == bands
    assert not recorded


@pytest.mark.parametrize("rho", [0.002, 0.3, 1e6])
@pytest.mark.parametrize("others", [SKEWED, np.arange(900.0) % 2, np.full(900, np.nan)])
@pytest.mark.parametrize(("old", "new"), [(1, 1e14), (-1e300, 0.5), (np.nan, 0), (20, np.nan)])
def test_replay_with_an_extreme_value(monkeypatch, rho, others, old, new):
    replay(monkeypatch, *(Numbers(np.append(others, value)) for value in (old, new)), rho)


@pytest.mark.parametrize("rho", [0.002, 0.3, 1e6])
@pytest.mark.parametrize(("old", "new"), [("rare", "a"), ("0", "z"), (None, "rare"), ("c", "b")])
def test_replay_with_a_rare_category(monkeypatch, rho, old, new):
    replay(monkeypatch, *(Categories.of([*COMMON, value]) for value in (old, new)), rho)


def test_replay_finds_an_edge_that_was_read_from_the_data(monkeypatch):
    honest = module._of_numbers

    def leaky(column, *rest):
        bands = honest(column, *rest)
        return bands.replace(cuts=[*bands.cuts[:-1], column.values.max()])

    monkeypatch.setattr(module, "_of_numbers", leaky)
    with pytest.raises(AssertionError):
        replay(monkeypatch, *(Numbers(np.append(SKEWED, value)) for value in (1, 1e14)), 0.3)


def accuracy_of_attack(worlds, rho, runs):
    """The attacker knows both columns, and picks the one that makes the noisy sizes likelier.

    It adds what it has learned, from further runs of its own, of the bands that each tends to get.
    """
    seen = [
        [banded(w, rho, f"{n}.{run}") for run in range(runs * 3 // 2)] for n, w in enumerate(worlds)
    ]
    learned = [[bands.names for bands in own[runs:]] for own in seen]

    def log_chance(bands, world):
        habit = math.log(learned[world].count(bands.names) + 5)
        if not bands.sizes:
            return habit
        misses = bands.sizes - np.bincount(bands.codes(worlds[world]), minlength=bands.width)
        misses = misses if bands.is_ordered else np.delete(misses, bands.other)
        return habit - (misses**2).sum() / (2 * bands.variance)

    leads = [log_chance(b, n) - log_chance(b, 1 - n) for n in (0, 1) for b in seen[n][:runs]]
    return (np.sign(leads).mean() + 1) / 2


def most_accuracy(rho, runs):
    """Against Gaussian noise that costs rho, with three standard errors for the trial."""
    return NormalDist().cdf(math.sqrt(rho / 2)) + 1.5 / math.sqrt(2 * runs)


WORLDS = {
    "an extreme value": [Numbers(np.append(SKEWED[:200], value)) for value in (0.1, 1e12)],
    "a value at the threshold": [Numbers(np.r_[np.zeros(60), np.ones(9), v]) for v in (0, 1)],
    "a missing value": [Numbers(np.append(SKEWED[:100], value)) for value in (20, np.nan)],
    "a common category": [Categories.of([*COMMON, value]) for value in "ab"],
    "a category at the threshold": [Categories.of([*COMMON, value]) for value in ("c", "rare")],
}


@pytest.mark.parametrize("runs", [60, pytest.param(1000, marks=pytest.mark.soak)])
@pytest.mark.parametrize("change", WORLDS)
def test_an_attack_does_no_better_than_rho_allows(change, runs):
    assert accuracy_of_attack(WORLDS[change], 0.5, runs) <= most_accuracy(0.5, runs)


@pytest.mark.parametrize("change", ["an extreme value", "a common category"])
def test_the_attack_finds_noise_that_is_too_small(monkeypatch, change):
    noisy = module._noisy
    monkeypatch.setattr(module, "_noisy", lambda cells, rho, stream: noisy(cells, 64 * rho, stream))
    assert accuracy_of_attack(WORLDS[change], 0.5, 60) > most_accuracy(0.5, 60)


@pytest.mark.parametrize("rho", [0.002, 0.3, 5])
def test_lone_categories_are_named_no_more_often_than_delta(rho):
    column = Categories.of(map(str, range(20_000)))
    assert banded(column, rho, delta=1e-3, min_people=1).named <= 20
