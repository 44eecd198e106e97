import numpy as np
import pandas as pd
import pytest

from ppdm.common.basics.errors import InputError
from ppdm.sanitizers.methods.groups.related import column_groups, informative_columns
from tests.sanitizers.frames import dataset_of, people, perturbed

both = pytest.mark.parametrize("method", ["slicing", "overlapped-slicing"])


def pairs(rows=600):
    """Two pairs of related columns, with a label and a column `s` that follow the first most."""
    rng = np.random.default_rng(0)
    a, b, *noise = rng.normal(size=(6, rows))
    columns = {"a1": a, "b1": b, "a2": a + noise[0] / 5, "b2": b + noise[1] / 5}
    return pd.DataFrame({**columns, "s": 2 * a + b + noise[2], "y": a + noise[3] > 0})


def together(frame, table, first, second):
    """For each released row, whether these two cells come from one original row."""
    return table[first].map(frame.set_index(first)[second]) == table[second]


@both
@pytest.mark.parametrize("sensitive", [(), ("town", "pay")])
def test_each_bucket_keeps_its_values_and_is_diverse(method, sensitive):
    frame = people(missing=0.1)
    table, buckets = perturbed(frame, method, sensitive=sensitive, k=6, l=3)
    assert np.bincount(buckets).min() >= 6
    assert buckets.max() > 10
    for name in frame:
        before, after = (
            f[name].groupby(buckets).value_counts(dropna=False) for f in (frame, table)
        )
        assert before.sort_index().equals(after.sort_index())
    for name in sensitive or ["y"]:
        assert table[name].groupby(buckets).nunique().min() >= 3


def test_related_columns_stay_together_and_others_part():
    frame = pairs().drop(columns="s").astype({"y": str})
    frame["y"] = frame["y"].str.lower()
    table, _ = perturbed(frame, "slicing", k=20)
    assert together(frame, table, "a1", "a2").all()
    assert together(frame, table, "b1", "b2").all()
    assert together(frame, table, "a1", "y").all()
    assert together(frame, table, "a1", "b1").mean() < 0.1
    assert (table["a1"] == frame["a1"]).mean() < 0.2


def test_with_l_the_protected_column_travels_alone():
    frame = pairs()
    assert together(frame, perturbed(frame, "slicing", sensitive=["s"], k=20)[0], "a1", "s").all()
    table, _ = perturbed(frame, "slicing", sensitive=["s"], k=20, l=2)
    assert together(frame, table, "a1", "s").mean() < 0.1


def test_an_overlapped_column_travels_with_one_of_its_groups_in_each_bucket():
    frame = pairs()
    table, buckets = perturbed(frame, "overlapped-slicing", sensitive=["s"], k=10)
    with_a, with_b = (together(frame, table, n, "s").groupby(buckets).all() for n in ("a1", "b1"))
    assert (with_a ^ with_b).all()
    assert 0.25 < with_a.mean() < 0.75


def test_categories_are_grouped_by_association_too():
    frame = pairs().drop(columns="s").assign(b3=lambda f: np.where(f["b1"] > 0, "up", "down"))
    assert column_groups(dataset_of(frame).features) == [["a1", "a2"], ["b1", "b2", "b3"]]


def test_information_gain_picks_the_columns_that_tell_of_the_label():
    frame = pairs().drop(columns="s")
    dataset = dataset_of(frame)
    assert informative_columns(dataset.features, dataset.label) == ["a1", "a2"]
    _, picked = perturbed(frame, "slicing", k=5, quasi_identifiers="information-gain")
    assert np.array_equal(picked, perturbed(frame, "slicing", k=5, quasi_identifiers="a1,a2")[1])
    with pytest.raises(InputError, match="has none"):
        perturbed(frame, "slicing", label=None, k=5, quasi_identifiers="information-gain")
