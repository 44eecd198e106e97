import pytest

from ppdm.common.data.table import Categories
from ppdm.common.model.options import ColumnRoles, ReaderOptions
from ppdm.readers.as_trained import as_trained, load_with_categories


@pytest.mark.parametrize(
    ("read", "known", "meant"),
    [
        ("1.1", ["1.10", "V20"], "1.10"),
        ("Yes", ["yes", "no"], "yes"),
        ("true", ["TRUE", "maybe"], "TRUE"),
        ("1.1", ["1.10", "1.100"], "1.1"),
        ("7", ["007"], "7"),
        ("North", ["north"], "North"),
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
