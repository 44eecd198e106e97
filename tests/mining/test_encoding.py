import numpy as np
import pytest

from ppdm.common.data.group_statistics import GroupStatistics
from ppdm.common.data.table import Categories, Numbers, Table
from ppdm.mining.encoding import Encoder
from ppdm.mining.examples import Examples
from tests.mining.samples import coded, people


def encoder_of(table):
    return Encoder(Examples(table, coded(np.arange(table.rows) % 2)))


def test_a_missing_value_becomes_the_training_median_with_a_flag():
    encoder = encoder_of(Table({"x": Numbers(np.array([1, 2, 9, np.nan]))}))
    means = encoder.points(Table({"x": Numbers(np.array([2, np.nan, 4]))}), GroupStatistics()).means
    assert means[0, 0] == means[1, 0]
    assert means[:, 1].tolist() == [0, 1, 0]
    assert means[2, 0] == pytest.approx(0, abs=1e-6)


def test_one_wild_value_does_not_flatten_the_rest():
    table = Table({"x": Numbers(np.append(np.linspace(0, 1, 999), 1e15))})
    assert encoder_of(table).points(table, GroupStatistics()).means[:-1].std() > 0.9


def test_categories_match_by_name_and_a_new_one_differs_from_a_missing_value():
    encoder = encoder_of(Table({"c": Categories.of(["red", "red", "blue"])}))
    later = Table({"c": Categories.of(["red", "blue", "green", None])})
    assert encoder.points(later, GroupStatistics()).means.argmax(axis=1).tolist() == [0, 1, 2, 3]


def test_rare_categories_are_pooled_and_that_is_said():
    encoder = encoder_of(Table({"c": coded(np.arange(20_000) % 10_000)}))
    assert encoder.width == 102
    assert "100 most common" in encoder.remark


def test_batches_give_what_one_pass_gives():
    table, _ = people()
    encoder = encoder_of(table)
    batched = encoder.apply(lambda points: points.means, table, GroupStatistics(), width=100_000)
    assert np.array_equal(batched, encoder.points(table, GroupStatistics()).means)
