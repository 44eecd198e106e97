import pytest
from ppdm.client.governance.audit_checks import check_plan
from ppdm.server.steps.auditing.planning import plan_for

from ppdm.client.store.workspace import Workspace
from ppdm.common.basics.errors import PrivacyRefusal
from ppdm.server.store.results import StoredResults


@pytest.mark.parametrize("no_audit", [False, True])
def test_alternatives_share_a_models_limit_on_rules_and_one_tree_is_delivered(federation, no_audit):
    study = federation.open(max_joint_risk=0.2, class_weight="balanced", classifiers=["cart"])
    federation.advance_to("auditing")
    plan = plan_for(federation.studies.named("study"), "hospital")
    assert list(plan.trees) == ["cart", "cart 2", "cart 3"]
    assert len({tree.nodes[0].people for tree in plan.trees.values()}) == 1

    workspace = Workspace(federation.homes["hospital"].path, study.uid)
    strict = workspace.record.config.replace(min_leaf=370 // len(plan.trees["cart"].leaves))
    workspace._record = workspace.record.replace(config=strict)
    with pytest.raises(PrivacyRefusal, match="more rules"):
        check_plan(plan, "hospital", workspace)

    report = federation.run(no_audit=no_audit)["hospital"]
    (tree,) = StoredResults.load(study.results_file).trees.values()
    assert report["models"]["cart"]["leaves"] == len(tree.leaves)
    assert tree.class_weights == plan.trees["cart"].class_weights is not None
    assert [path.name for path in federation.out("insurer").glob("model-*")] == ["model-cart.json"]
