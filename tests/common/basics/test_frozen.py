import pytest

from ppdm.common.basics.errors import InputError
from ppdm.common.model.options import PartyOptions


def test_a_changed_copy_is_checked_like_a_new_one():
    with pytest.raises(InputError, match="max_risk"):
        PartyOptions().replace(max_risk=7)
    with pytest.raises(InputError, match="'max_risk'"):
        PartyOptions().replace(max_rsik=0.1)


def test_a_changed_copy_knows_what_was_given():
    assert PartyOptions(id="a").replace(max_risk=0.1).given() == {"id": "a", "max_risk": 0.1}
