import pytest

from ppdm.common.basics.decoding import decoded, encoding_of
from ppdm.common.basics.errors import InputError


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "cp1252"])
@pytest.mark.parametrize("text", ["name = 'José'\r\n", "1001\n" * 50_000 + "Müller–€\n"], ids=len)
def test_text_is_the_same_however_it_was_saved(text, encoding):
    assert decoded(text.encode(encoding), "it") == text


def test_what_is_not_text_is_refused_by_name():
    with pytest.raises(InputError, match=r"list\.xlsx is not a text file"):
        decoded(b"PK\x03\x04" + bytes(range(256)), "list.xlsx")


def test_only_the_two_marks_of_utf_16_change_a_secret():
    starts = [b"", b"a", b"ab", b"a\0", b"\0a", b"\xef\xbb", b"\xff\xfe", b"\xfe\xff", b"\xff\xff"]
    assert [s for s in starts if encoding_of(s) == "utf-16"] == [b"\xff\xfe", b"\xfe\xff"]
