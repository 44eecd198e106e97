import pytest

from ppdm.mining.trees import grower
from ppdm.mining.trees.rehearsal import rehearse


@pytest.mark.parametrize(
    ("kind", "search"), [("number", "find_cuts"), ("category", "find_groupings")]
)
def test_a_rehearsal_reaches_the_search_of_its_kind_of_column(kind, search, monkeypatch):
    real, calls = getattr(grower, search), []
    monkeypatch.setattr(grower, search, lambda *given: calls.append(search) or real(*given))
    rehearse(kind)
    assert calls
