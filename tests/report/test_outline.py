import pytest

from ppdm.common.model.rules import rules_of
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
