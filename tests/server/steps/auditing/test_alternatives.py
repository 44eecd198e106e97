import pytest

from ppdm.common.model.row_queries import Rules
from ppdm.secure.round_plan import rule_counts
from ppdm.server.steps import audit
from ppdm.server.steps.auditing.alternatives import rules_within
from ppdm.server.store.results import StoredResults
from tests.support.people import population, split


@pytest.mark.parametrize("no_audit", [False, True])
def test_alternatives_share_a_models_limit_on_rules_and_one_tree_is_delivered(federation, no_audit):
    study = federation.open(max_joint_risk=0.2, class_weight="balanced", classifiers=["cart"])
    federation.advance_to("auditing")
    asked = audit.HANDLER.request(federation.studies.named("study"), "hospital").queries
    trees = {query.model: query.tree for query in asked if isinstance(query, Rules)}
    assert list(trees) == ["cart", "cart 2", "cart 3"]
    assert len({tree.nodes[0].people for tree in trees.values()}) == 1
    assert sum(len(tree.leaves) for tree in trees.values()) <= 37

    report = federation.run(no_audit=no_audit)["hospital"]
    (tree,) = StoredResults.load(study.results_file).trees.values()
    assert report["models"]["cart"]["leaves"] == len(tree.leaves)
    assert tree.class_weights == trees["cart"].class_weights is not None
    assert [path.name for path in federation.out("insurer").glob("model-*")] == ["model-cart.json"]


def test_trees_that_the_budget_cannot_pay_for_give_up_their_smallest_rules(federation):
    study = federation.open(tables=split(population(900)), min_leaf=5, classifiers=["cart", "id3"])
    federation.advance_to("auditing")
    mined = StoredResults.load(study.mined_file)
    assert min(len(tree.leaves) for tree in mined.trees.values()) > 6

    rules = rules_within(mined, budget=40)

    assert 32 <= sum(rule_counts(len(each.tree.leaves), 2) for each in rules) <= 40
    for each in rules:
        assert each.tree.nodes[0].people == mined.trees[each.model].nodes[0].people
        assert [node.people for node in each.tree.nodes] == [
            node.people for node in each.shown.nodes
        ]
