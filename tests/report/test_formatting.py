import pytest

from ppdm.report.formatting import listed, percent, points


@pytest.mark.parametrize(
    ("share", "text"),
    [(None, "n/a"), (0, "0%"), (1e-5, "<0.1%"), (1 / 7, "14.3%"), (0.99999, ">99.9%"), (1, "100%")],
)
def test_rounding_never_claims_none_or_all(share, text):
    assert percent(share) == text


def test_no_difference_has_no_minus_sign():
    assert [points(-1e-9), points(-0.031)] == ["+0.0 points", "-3.1 points"]


def test_long_lists_say_how_many_are_left_out():
    assert [listed("abcde"[:n], 3) for n in (0, 1, 3, 5)] == [
        "",
        "a",
        "a, b and c",
        "a, b and 3 more",
    ]
