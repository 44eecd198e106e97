import numpy as np
import pytest

from ppdm.common.basics.errors import InputError
from ppdm.common.data.table import Categories, Numbers
from ppdm.common.model.options import ColumnRoles, ReaderOptions
from ppdm.readers.as_trained import as_trained, load_with_categories, scale_in


@pytest.mark.parametrize(
    ("read", "known", "meant"),
    [
        ("1.1", ["1.10", "V20"], "1.10"),
        ("Yes", ["yes", "no"], "yes"),
        ("true", ["TRUE", "maybe"], "TRUE"),
        ("1.1", ["1.10", "1.100"], "1.1"),
        ("7", ["007"], "7"),
        ("true", ["t", "f"], "t"),
        ("false", ["F", "M"], "F"),
        ("t", ["true", "false"], "true"),
        ("0", ["false"], "false"),
        ("0", ["N", "S"], "0"),
    ],
)
def test_a_category_gets_the_name_that_it_had_in_a_fuller_column(read, known, meant):
    assert as_trained("x", Categories.of([read]), "category", known).names == (meant,)


def test_one_persons_na_is_a_category_where_the_model_has_it_and_else_missing(tmp_path):
    (tmp_path / "one.csv").write_text("id,Region,plan,ward,age\np1,NA,NA,?,NA\n")
    known = {"region": ("EU", "NA"), "plan": ("gold",), "ward": ("north",)}
    roles = ColumnRoles(id="id", categorical=tuple(known))
    table = load_with_categories(tmp_path / "one.csv", roles, ReaderOptions(), known).features
    assert [name for name, column in table.items() if not column.missing[0]] == ["Region"]


@pytest.mark.parametrize(
    ("cells", "known", "share", "is_refused"),
    [
        (["F"], ["Female"], 0.4, True),
        (["North"], ["north"], None, True),
        (["female", "Male"], ["Female", "Male"], None, True),
        (["1", "2"] * 4, ["Female", "Male"], None, True),
        (["1", "2"] * 20 + ["Female"], ["Female"], 0.4, True),
        (["Male"] * 500, ["Female"], 0.4, False),
        (["III", "IV"] * 5, ["I"], 0.4, False),
        (["III", "IV"] * 500, ["I", "II", "III", "IV"], None, False),
        (["east", "west"] * 500, ["rare"], 0.002, False),
        (["new"] * 3, ["north", "south"], None, False),
        (["north", "North"], ["north"], None, False),
    ],
)
def test_categories_that_are_coded_otherwise(cells, known, share, is_refused):
    column = Categories.of(cells)
    if is_refused:
        with pytest.raises(InputError, match="Column 'x'"):
            as_trained("x", column, "category", known, known_share=share)
    else:
        assert as_trained("x", column, "category", known, known_share=share).names == column.names


RNG = np.random.default_rng(0)
AGE, COST = RNG.uniform(18, 90, 500), RNG.lognormal(7, 1, 500)
HEIGHT, WARMTH = RNG.normal(170, 9, 500), RNG.normal(37, 0.6, 500)
STAYS = RNG.poisson(0.03, 500) * 1.0


@pytest.mark.parametrize(
    ("trained", "new"),
    [
        (AGE, AGE * 12),
        (AGE, AGE[:5] * 365),
        (COST, COST * 100),
        (COST, COST / 1000),
        (HEIGHT, HEIGHT / 100),
        (WARMTH, WARMTH * 1.8 + 32),
    ],
)
def test_numbers_in_other_units_are_refused(trained, new):
    with pytest.raises(InputError, match="'x' seems to be on another scale"):
        as_trained("x", Numbers(new), "number", scale=scale_in(Numbers(trained)))


@pytest.mark.parametrize(
    ("trained", "new"),
    [
        (AGE, AGE / 4 + 85),
        (AGE, np.full(50, 18.0)),
        (COST, COST * 15),
        (COST, COST * 0),
        (COST, COST[:3] * 1000),
        (WARMTH, WARMTH + 4),
        (STAYS, STAYS + 9),
        (AGE // 30 + 2018, AGE // 30 + 2030),
    ],
)
def test_an_older_or_sicker_cohort_and_a_few_extreme_people_pass(trained, new):
    column = Numbers(new)
    assert as_trained("x", column, "number", scale=scale_in(Numbers(trained))) is column


def test_a_negative_code_is_missing_where_the_model_knows_na_as_a_category(saved):
    path = saved("region,glucose\nNA,-999\nEU,91\n")
    dataset = load_with_categories(path, ColumnRoles(), ReaderOptions(), {"region": ["NA", "EU"]})
    assert dataset.features["glucose"].missing.tolist() == [True, False]
    assert not dataset.features["region"].missing.any()
