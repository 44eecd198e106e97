import pytest

from ppdm.client.governance.limits import remember_limits, remembered_limits
from ppdm.client.store.workspace import Workspace
from ppdm.common.model.options import PartyOptions


@pytest.mark.parametrize(
    ("given", "remembered"), [([0.3, 0.9], 0.3), ([0.4, 0.2], 0.2), ([0.7], None), ([1], None)]
)
def test_a_limit_on_disclosure_is_never_forgotten_for_a_looser_one(tmp_path, given, remembered):
    workspace = Workspace(tmp_path, "0" * 32)
    workspace.folder.mkdir(parents=True, exist_ok=True)
    for limit in given:
        remember_limits(workspace, PartyOptions(max_disclosure=limit))
    assert remembered_limits(workspace).get("max_disclosure") == remembered
