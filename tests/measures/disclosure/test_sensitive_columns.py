import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import ppdm
from ppdm.common.data.dataset import Dataset
from ppdm.common.data.frames import table_from_frame
from ppdm.measures.disclosure.sensitive_columns import Disclosure, holders_flagged


def measured(secret, shown=None, **others):
    """The secret column leaves shuffled unless `shown` is given, and the others as they are."""
    frame = pd.DataFrame({"secret": secret, **others})
    if shown is None:
        shown = np.random.default_rng(9).permutation(secret)
    dataset = Dataset(table_from_frame(frame), sensitive=("secret",))
    return Disclosure(dataset, table_from_frame(frame.assign(secret=shown)), "secret").highest


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.mark.parametrize("order", [1, -1])
def test_equal_scores_share_the_last_flags_whatever_the_order(order):
    scores = np.array([9, 5, 5, 5, 5, 0])[::order]
    holds = np.array([1, 1, 1, 0, 0, 0], bool)[::order]
    assert holders_flagged(scores, holds, np.ones(6)) == pytest.approx(1 + 2 * 0.5)


def test_a_clue_that_others_share_gives_the_figure_of_the_definition():
    # 60 hold the value, and they and 40 others have had the test.
    secret, tested = np.arange(2000) < 60, np.where(np.arange(2000) < 100, 1.0, np.nan)
    expected = (0.6 - 0.03) / (1 - 0.03)
    assert expected - 0.001 <= measured(secret, tested=tested) <= expected + 0.06


def test_an_unrelated_release_discloses_next_to_nothing(rng):
    noise = {f"x{i}": rng.normal(size=1000) for i in range(40)}
    assert measured(rng.choice(list("abc"), 1000), **noise) < 0.12


def test_a_difference_and_an_interaction_are_found_where_no_column_tells(rng):
    a, b, c = rng.normal(size=(3, 1200))
    assert measured(c, before=10 * a, after=10 * a + c) > 0.8
    assert measured((a > 0) ^ (b > 0), a=a, b=b, c=c) > 0.8


def test_the_top_of_a_mostly_zero_amount_counts(rng):
    amount = np.where(rng.random(1000) < 0.04, rng.lognormal(5, 1, 1000), 0)
    assert measured(amount, paid=amount > 0) == 1


def test_having_a_value_at_all_counts_where_most_have_none(rng):
    count = np.where(np.arange(1000) < 50, rng.normal(500, 99, 1000), np.nan)
    assert measured(count, count + rng.normal(0, 1e4, 1000)) == 1


def test_one_rare_code_among_hundreds_is_found(rng):
    codes = np.array([f"c{code}" for code in rng.integers(300, size=3000)])
    assert measured(codes, drug=codes == "c7") > 0.9


def test_values_too_rare_to_learn_are_read_off_their_own_cell():
    names = [f"disease {i}" for i in range(50)]
    assert measured(names, names) == 1


def test_a_sample_of_a_large_table_keeps_the_rare_value(rng):
    place = rng.permutation(300_000)
    assert measured(place < 12, tested=np.where(place < 15, 1.0, np.nan)) >= 0.75


@pytest.mark.parametrize("secret", [[1.0] * 20, [np.nan] * 20, ["a"] * 20, [3.0]])
def test_a_column_that_sets_nobody_apart_has_no_figure(secret):
    assert measured(secret, age=np.arange(len(secret))) is None


def test_assess_counts_the_label_and_gives_each_column_its_figure(rng):
    ill = rng.random(600) < 0.2
    frame = pd.DataFrame({"ill": ill * 1, "pay": rng.normal(size=600), "y": ill})
    shuffled = frame.assign(ill=rng.permutation(frame.ill), pay=rng.permutation(frame.pay))
    found = ppdm.assess(frame, shuffled, label="y", sensitive=["ill", "pay"])
    assert found.disclosure == found.columns.loc["ill", "disclosure"] == 1
    assert found.columns.loc["pay", "disclosure"] < 0.2
    assert ppdm.assess(frame, shuffled, label="y").disclosure is None


def test_a_release_with_no_sensitive_column_does_without_scikit_learn():
    modules = "ppdm.sanitizers.protection, ppdm.report.preview"
    check = f"import sys, {modules}; sys.exit('sklearn' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", check], check=False).returncode == 0
