import numpy as np
import pytest

from ppdm.common.data.table import Categories, Numbers, Table
from ppdm.common.model.tree import Feature, Node, Split, Tree
from ppdm.mining.correction import artifactual_patterns, correct, corrected_loss, leaf_counts
from ppdm.mining.trees.study import grow_study_tree

EVEN = np.ones(2)
FEATURES = (
    Feature(column="x", kind="number"),
    Feature(column="c", kind="category", categories=tuple(zip("abcd"))),
)


def tree_of(*nodes):
    """Each node is its mined class counts, or a split, whose counts are its children's."""
    counts = [None] * len(nodes)
    for i, node in reversed(list(enumerate(nodes))):
        is_split = isinstance(node, Split)
        counts[i] = sum(counts[c] for c in node.children) if is_split else np.array(node)
    built = [
        Node(people=own.sum(), weights=own.tolist(), split=n if isinstance(n, Split) else None)
        for n, own in zip(nodes, counts, strict=True)
    ]
    return Tree(algorithm="c45", classes=("no", "yes"), features=FEATURES, nodes=built)


def cut(*children):
    return Split(feature=0, children=children, threshold=0.5)


def at_leaves(tree, *lines):
    counts = np.zeros((len(tree.nodes), 2), np.intp)
    counts[tree.leaves] = lines
    return counts


def test_the_loss_prefers_the_tree_that_parts_the_true_classes():
    tree = tree_of(cut(1, 2), (30, 20), (20, 30))
    apart, alike = at_leaves(tree, (45, 5), (5, 45)), at_leaves(tree, (25, 25), (25, 25))
    # One leaf at even odds, and two that are each right nine times in ten.
    assert corrected_loss(tree, alike, EVEN, 10) == pytest.approx(100 * 0.5 + 0.7, abs=0.71)
    assert corrected_loss(tree, apart, EVEN, 10) == pytest.approx(100 * 0.18 + 1.4, abs=0.2)


def test_a_wrong_rule_takes_the_true_class():
    tree = tree_of(cut(1, 2), (30, 20), (40, 10))
    counts = at_leaves(tree, (15, 25), (55, 5))
    fixed = correct(tree, counts, EVEN, 10)
    assert [(n.people, n.predicted) for n in fixed.tree.nodes] == [(100, 0), (40, 1), (60, 0)]
    assert 0.5 < fixed.tree.node_probabilities()[1, 1] < 25 / 40
    assert fixed.corrected_rules == 1
    assert fixed.tree.features == FEATURES[:1]
    assert artifactual_patterns(tree, counts, EVEN) == 0.5


@pytest.mark.parametrize("true", [((9, 0), (21, 70)), ((15, 35), (15, 35))])
def test_leaves_that_are_small_or_alike_are_merged(true):
    tree = tree_of(cut(1, 2), (20, 10), (10, 60))
    fixed = correct(tree, at_leaves(tree, *true), EVEN, 10)
    assert (len(fixed.tree.nodes), fixed.tree.features, fixed.corrected_rules) == (1, (), 2)
    assert fixed.node_of.tolist() == [0, 0, 0]


def test_a_rare_outcome_keeps_its_ranking():
    tree = tree_of(cut(1, 2), (790, 10), (190, 10))
    fixed = correct(tree, at_leaves(tree, (796, 4), (184, 16)), EVEN, 10)
    _, low, high = fixed.tree.node_probabilities()[:, 1]
    assert low < 0.01 < 0.07 < high
    assert fixed.corrected_rules == 0


def test_a_small_category_joins_the_most_alike_branch():
    split = Split(feature=1, children=(1, 2, 3, 4), groups=tuple(zip(range(4))), missing=3)
    tree = tree_of(split, (30, 10), (10, 30), (20, 20), (5, 5))
    fixed = correct(tree, at_leaves(tree, (40, 2), (2, 40), (23, 20), (0, 3)), EVEN, 10)
    merged = fixed.tree.nodes[0].split
    assert (merged.groups, merged.missing, merged.feature) == (((0,), (1, 3), (2,)), 1, 0)
    assert [node.people for node in fixed.tree.nodes] == [130, 42, 45, 43]


def test_a_small_leaf_beside_a_good_subtree_shows_nothing_of_its_people():
    tree = tree_of(cut(1, 2), (8, 4), cut(3, 4), (70, 24), (24, 70))
    one = correct(tree, at_leaves(tree, (3, 0), (95, 5), (7, 90)), EVEN, 10)
    other = correct(tree, at_leaves(tree, (0, 3), (98, 2), (7, 90)), EVEN, 10)
    assert one.tree == other.tree
    assert one.tree.nodes[1] == tree.nodes[1]
    assert one.tree.node_probabilities()[4, 1] > 0.9


def test_a_sample_corrects_the_leaves_that_it_fills_and_keeps_the_rest():
    tree = tree_of(cut(1, 2), (900, 100), cut(3, 4), (30_000, 20_000), (9_000, 40_000))
    fixed = correct(tree, at_leaves(tree, (9, 1), (150, 350), (40, 450)), EVEN, 50)
    assert [node.people for node in fixed.tree.nodes] == [node.people for node in tree.nodes]
    assert [fixed.tree.nodes[leaf].predicted for leaf in fixed.tree.leaves] == [0, 1, 1]
    assert fixed.tree.nodes[1] == tree.nodes[1]


def test_a_rule_that_covers_nobody_is_artifactual_unless_the_audit_sampled():
    tree = tree_of(cut(1, 2), (30, 20), (40, 10))
    counts = at_leaves(tree, (0, 0), (70, 30))
    assert artifactual_patterns(tree, counts, EVEN) == 0.5
    assert artifactual_patterns(tree, counts, EVEN, sampled=True) == 0
    assert artifactual_patterns(tree, counts, np.array([1, 3.0]), sampled=True) == 1


@pytest.mark.parametrize("algorithm", ["cart", "c45", "id3"])
def test_every_row_reaches_the_leaf_that_node_of_names(algorithm):
    rng = np.random.default_rng(0)
    x, codes = rng.normal(size=900), rng.integers(-1, 7, 900).astype(np.int32)
    label = Categories.of(np.where(x + codes % 3 + rng.normal(size=900) > 1, "yes", "no").tolist())
    colours = Categories.of(list("abcdefg")).with_codes(codes)
    true = Table({"x": Numbers(x), "c": colours})
    noisy = true.updated({"x": Numbers((x + rng.normal(size=900)) / 2**0.5)})
    tree = grow_study_tree(algorithm, noisy, label, min_leaf=10, class_weights=EVEN)
    fixed = correct(tree, leaf_counts(tree, true, label), EVEN, 10)
    assert np.array_equal(fixed.node_of[tree.leaf_of(true)], fixed.tree.leaf_of(true))
    assert min(node.people for node in fixed.tree.nodes) >= 10
