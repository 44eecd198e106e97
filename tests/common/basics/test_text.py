import pytest

from ppdm.common.basics.text import csv_safe, printable


def test_controls_show_as_escapes():
    assert printable("Zoë\x1b[2J\n\x9b\u202e") == "Zoë\\x1b[2J\\n\\x9b\\u202e"


@pytest.mark.parametrize("text", ["=1+1", "+A1", "-2+3", "@x", " =1", "\tx"])
def test_formulas_are_disarmed(text):
    assert csv_safe(text) == f"'{text}"


@pytest.mark.parametrize("text", ["-1.5", "-1e-3", "+", "a=b", "<=50K", ""])
def test_other_text_is_left(text):
    assert csv_safe(text) == text
