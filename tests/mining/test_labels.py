import pytest

from ppdm.common.basics import limits
from ppdm.common.basics.errors import InputError
from ppdm.common.data.table import Categories
from ppdm.mining.labels import check_label
from tests.mining.samples import dataset


@pytest.mark.parametrize("rows", [slice(None), slice(130, 200)])
def test_a_measurement_is_no_class_label(shared, rows):
    with pytest.raises(InputError, match="'area' is no class label"):
        check_label("area", dataset(shared, "forestfires")[1].take(rows))


@pytest.mark.parametrize("name", ["student", "absenteeism", "kddcup", "weather"])
def test_grades_and_rare_classes_are_labels(shared, name):
    assert check_label("y", dataset(shared, name)[1]) is None


@pytest.mark.parametrize(
    "cells",
    [
        ["0", "1", "1"],
        ["0.5", "1.5", "2.5"] * 2,
        [f"{250 + code / 100}" for code in range(40)] * 50,
        [f"k{code}" for code in range(limits.MAX_CLASSES)] * 3,
    ],
)
def test_codes_that_many_people_share_are_labels(cells):
    assert check_label("y", Categories.of(cells)) is None


@pytest.mark.parametrize(
    ("cells", "cause"),
    [
        ([None, None], "empty in every row"),
        (["secret", "secret", None], "only one class"),
        ([f"secret{code}" for code in range(limits.MAX_CLASSES + 1)] * 9, "the limit is 100"),
        ([f"secret{code}" for code in range(8)], "too few people share a class"),
        ([f"{code / 10}" for code in range(35)] * 4, "like a measurement"),
    ],
)
def test_a_refusal_names_the_cause_and_no_value(cells, cause):
    with pytest.raises(InputError, match=cause) as refusal:
        check_label("y", Categories.of(cells))
    assert "secret" not in str(refusal.value)
