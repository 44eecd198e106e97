"""A party declines an audit that asks for more than the study needs."""

from dataclasses import replace
from itertools import combinations

import numpy as np
import pytest
from ppdm.client.governance.audit_checks import check_plan
from ppdm.server.steps.auditing.planning import plan_for

from ppdm.client.governance.log import Ledger
from ppdm.client.store.workspace import Workspace
from ppdm.client.transport.connection import Connection
from ppdm.common.basics.errors import InputError, PrivacyRefusal
from ppdm.common.model.tree import Feature, Node, Split, Tree
from ppdm.common.protocol.release_file import ReleaseFile
from ppdm.server.steps import audit
from tests.support.federation import Federation


def tamper_with_plan(monkeypatch, change):
    tampered = replace(audit.HANDLER, request=lambda *which: change(plan_for(*which)))
    monkeypatch.setattr(audit, "HANDLER", tampered)


def ladder(thresholds):
    """A tree that cuts the insurer's claims at each threshold."""
    nodes = []
    for threshold in thresholds:
        split = Split(feature=0, children=(len(nodes) + 1, len(nodes) + 2), threshold=threshold)
        nodes += [Node(people=99, weights=(1, 1), split=split), Node(people=99, weights=(1, 1))]
    claims = Feature(party="insurer", column="claims", kind="number")
    return Tree(algorithm="cart", classes=("a", "b"), features=(claims,), nodes=(*nodes, nodes[-1]))


@pytest.fixture(scope="module")
def auditing(tmp_path_factory):
    with Federation(tmp_path_factory.mktemp("auditing")) as federation:
        uid = federation.start().join().open().uid
        federation.advance_to("auditing")
        plan = plan_for(federation.studies.named("study"), "insurer")
        return plan, Workspace(federation.homes["insurer"].path, uid)


def test_the_servers_own_plan_passes_within_the_budget(auditing):
    plan, workspace = auditing
    assert 0 < check_plan(plan, "insurer", workspace) <= 370


def test_each_kind_of_excess_is_refused(auditing):
    plan, workspace = auditing
    claims = np.unique(ReleaseFile(workspace.release_file).features().numbers["claims"].values)
    middle = float(np.median(claims))
    id_column = plan.columns[1].replace(party="insurer", column="id")
    for change, words in [
        ({"rows": 1}, "chosen part"),
        ({"label_holder": "insurer"}, "label"),
        ({"columns": (id_column, *plan.columns[1:])}, "did not leave"),
        ({"widths": (2,) * len(plan.columns)}, "understates"),
        ({"pairs": tuple(combinations(range(len(plan.columns)), 2))}, "own columns"),
        ({"trees": {"cart": ladder([middle] * 1000)}}, "more rules than 370 people"),
        ({"trees": {"cart": ladder([middle, middle + 1e-9])}}, "fewer than 10 people"),
        ({"trees": dict.fromkeys("abc", ladder([middle]))}, "more trees"),
        ({"trees": dict.fromkeys(("cart", "cart 2"), ladder([middle]))}, "more trees"),
        ({"columns": plan.columns * 20}, "twice"),
    ]:
        with pytest.raises((InputError, PrivacyRefusal), match=words):
            check_plan(plan.replace(**change), "insurer", workspace)


@pytest.mark.parametrize(
    "change",
    [
        lambda plan: plan.replace(rows=1),
        lambda plan: plan.model_copy(update={"columns": plan.columns * 20}),
        lambda plan: plan.replace(widths=(20,) * len(plan.columns)),
    ],
    ids=["a chosen few", "malformed", "over the budget"],
)
def test_an_audit_plan_that_asks_for_too_much_is_declined(federation, monkeypatch, change):
    federation.open()
    federation.advance_to("auditing")
    tamper_with_plan(monkeypatch, change)
    assert "insurer declined" in federation.submit("insurer")["audit"]["reason"]
    sent = [entry.sent for entry in Ledger(federation.homes["insurer"].path).entries()]
    assert "audit answers" not in sent


def test_a_query_number_is_bound_to_one_query(federation, monkeypatch):
    federation.open()
    federation.advance_to("auditing")
    with monkeypatch.context() as patch:
        patch.setattr(Connection, "upload", lambda *_: 1 / 0)
        with pytest.raises(ZeroDivisionError):
            federation.submit("insurer")
    tamper_with_plan(monkeypatch, lambda plan: plan.replace(pairs=plan.pairs[1:]))
    assert "insurer declined" in federation.submit("insurer")["audit"]["reason"]
