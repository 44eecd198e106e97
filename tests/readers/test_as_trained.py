import pytest

from ppdm.common.data.table import Categories
from ppdm.readers.as_trained import as_trained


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
