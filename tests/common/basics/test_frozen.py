import json
from typing import Annotated

import pytest

from ppdm.common.basics.errors import InputError
from ppdm.common.basics.frozen import Frozen
from ppdm.common.basics.versions import Since, json_for
from ppdm.common.model.options import PartyOptions


def test_a_changed_copy_is_checked_like_a_new_one():
    with pytest.raises(InputError, match="max_risk"):
        PartyOptions().replace(max_risk=7)
    with pytest.raises(InputError, match="'max_risk'"):
        PartyOptions().replace(max_rsik=0.1)


def test_a_changed_copy_knows_what_was_given():
    assert PartyOptions(id="a").replace(max_risk=0.1).given() == {"id": "a", "max_risk": 0.1}


def test_an_older_reader_gets_no_newer_field_at_any_depth():
    class Inner(Frozen):
        old: int = 1
        new: Annotated[int, Since(2)] = 2

    class Outer(Frozen):
        parts: dict[str, tuple[Inner, ...]]
        added: Annotated[Inner | None, Since(2)] = None

    document = Outer(parts={"a": (Inner(),)})
    assert json.loads(json_for(1, document)) == {"parts": {"a": [{"old": 1}]}}
    assert Outer.model_validate_json(json_for(2, document)) == document
