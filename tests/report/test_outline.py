import numpy as np
import pytest

from ppdm.common.model.rules import rules_of, uneven_event
from ppdm.common.model.tree import Feature, Node, Split, Tree
from ppdm.report.outline import MAX_LEVELS, MAX_NODES, outline_of, strongest
from tests.report.samples import CLASSES, grown_tree, tree


def walk(branch, level=0):
    yield branch, level
    for child in branch.children:
        yield from walk(child, level + 1)


def fan(weights):
    """One split, with a category and a leaf for each pair of weights."""
    codes = range(len(weights))
    split = Split(feature=0, children=[i + 1 for i in codes], groups=[[i] for i in codes])
    everyone = [sum(side) for side in zip(*weights, strict=True)]
    return Tree(
        algorithm="c45",
        classes=CLASSES,
        features=[Feature(column="town", kind="category", categories=[[f"t{i}"] for i in codes])],
        nodes=[
            Node(people=sum(everyone), weights=everyone, split=split),
            *(Node(people=sum(own), weights=own) for own in weights),
        ],
    )


def test_a_small_tree_is_drawn_whole_and_unfolded():
    drawn = [branch for branch, _ in walk(outline_of(tree()))]
    assert [(b.people, b.predicted, b.rules) for b in drawn] == [
        *[(700, "no", 3), (400, "no", 1), (300, "yes", 2), (100, "no", 1), (200, "yes", 1)]
    ]
    assert all(branch.unfolded for branch in drawn if branch.children)


@pytest.mark.parametrize(
    "make",
    [lambda: grown_tree(2000), lambda: grown_tree(1500, chain=True), lambda: fan([(9, 1)] * 3000)],
)
def test_a_large_tree_is_cut_and_accounts_for_every_rule(make):
    large = make()
    drawn = list(walk(outline_of(large)))
    assert len(drawn) <= MAX_NODES + 2
    assert max(level for _, level in drawn) <= MAX_LEVELS
    assert sum((b.rules == 1) + b.rules_left_out for b, _ in drawn) == len(large.leaves)


def test_the_strongest_rules_include_the_rare_class():
    wide = fan([(10, 0), (900, 0), (800, 0), (700, 0), (4, 6), (300, 290)])
    assert [rule.people for rule in strongest(wide, rules_of(wide), 3)] == [900, 800, 10]
    assert strongest(wide, rules_of(wide), 3)[-1].predicted == "yes"


def test_a_rare_outcome_is_shown_as_a_risk_whatever_the_class_weights():
    plain = tree()
    nodes = [
        node.replace(weights=np.multiply(node.weights, (1, 9)).tolist()) for node in plain.nodes
    ]
    for each in (plain, plain.replace(nodes=nodes, class_weights=(1, 9))):
        event = uneven_event(each)
        rules = strongest(each, rules_of(each, event=event), 3)
        assert [str(rule).partition(" THEN ")[2] for rule in rules] == [
            "90% risk of yes (200 people)",
            "40% risk of yes (100 people)",
            "5% risk of yes (400 people)",
        ]
        root = outline_of(each, event)
        assert (root.predicted, round(root.confidence, 2)) == ("yes", 0.34)
    assert uneven_event(plain, "no") == "no"
    assert uneven_event(grown_tree(4)) is None
