import numpy as np
import pytest

from ppdm.mining.examples import Examples
from ppdm.mining.selection.validation import _BINS, Validator, _best_split, _vote
from tests.mining.samples import people


def impurity(classes):
    return len(classes) - np.sum(np.bincount(classes) ** 2) / len(classes)


def gains(bins, is_category, classes, leaf):
    sides = {at: bins == at if is_category else bins <= at for at in range(_BINS)}
    return {
        at: impurity(classes) - impurity(classes[left]) - impurity(classes[~left])
        for at, left in sides.items()
        if leaf <= left.sum() <= len(left) - leaf
    }


@pytest.mark.parametrize("is_category", [False, True])
@pytest.mark.parametrize("seed", range(5))
def test_the_best_split_is_the_one_that_trying_them_all_finds(seed, is_category):
    rng = np.random.default_rng(seed)
    bins, classes = rng.integers(12, size=80, dtype=np.uint8), rng.integers(3, size=80, dtype="i4")
    scratch = np.empty((6, _BINS), np.intp)
    gain, at = _best_split(
        bins, is_category, classes, np.arange(80), np.bincount(classes), 4, scratch
    )
    expected = gains(bins, is_category, classes, 4)
    assert gain == pytest.approx(max(expected.values())) == expected[at]


@pytest.mark.parametrize("seed", range(3))
def test_a_tree_votes_for_unseen_rows_as_a_recursive_one_does(seed):
    rng = np.random.default_rng(seed)
    bins, classes = rng.integers(9, size=90, dtype=np.uint8), rng.integers(3, size=90, dtype="i4")
    bag, votes, expected = rng.random(90) < 0.6, np.zeros((90, 3)), np.zeros((90, 3))

    def grow(rows):
        seen = rows & bag
        found = gains(bins[seen], False, classes[seen], 5)
        at = max(found, key=lambda at: round(found[at], 9), default=None)
        if at is None or found[at] < 1e-9:
            expected[rows & ~bag] = np.bincount(classes[seen], minlength=3) / seen.sum()
        else:
            grow(rows & (bins <= at))
            grow(rows & (bins > at))

    grow(np.ones(90, bool))
    _vote(bins[None], np.array([False]), classes, bag, np.zeros(9, np.intp), 1, 5, votes)
    assert np.allclose(votes, expected)


def test_noise_validates_at_chance_and_signal_well_above():
    validator = Validator(Examples(*people(600)))
    assert validator.trial(np.array([False, False, True, True])).auc == pytest.approx(0.5, abs=0.08)
    assert validator.trial(np.array([True, True, False, False])).auc > 0.93
