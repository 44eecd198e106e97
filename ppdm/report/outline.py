"""As much of a tree as a page can draw, and its strongest rules."""

from __future__ import annotations

import heapq
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

from ppdm.common.data.split import unweighted
from ppdm.common.model.rules import Rule, branch_texts
from ppdm.common.model.tree import Tree

MAX_NODES = 2_000
# Browsers flatten markup that nests some hundreds deep, and a page is only so wide.
MAX_LEVELS = 24
MAX_BRANCHES = 100
_UNFOLDED_NODES = 18
_CLASSES_IN_A_BAR = 6


@dataclass
class Branch:
    condition: str
    people: int
    predicted: str
    confidence: float
    """The likeliest class and its share, or the event and its risk."""
    mix: list[tuple[int, float]]
    """The largest classes by position, with their shares."""
    rules: int
    """The leaves from here down."""
    children: list[Branch] = field(default_factory=list)
    unfolded: bool = False

    @property
    def rules_left_out(self) -> int:
        return self.rules - sum(child.rules for child in self.children) if self.rules > 1 else 0


def outline_of(tree: Tree, event: str | None = None) -> Branch:
    """The branches that hold the most people are drawn first, and the very first start unfolded."""
    rules, texts_below = _rules_below(tree), branch_texts(tree)
    shares = tree.node_probabilities()
    if event is not None:
        shares = unweighted(shares, tree.class_weights)

    def branch(index: int, condition: str) -> Branch:
        node, own = tree.nodes[index], shares[index].tolist()
        named = node.predicted if event is None else tree.classes.index(event)
        name = tree.classes[named]
        return Branch(condition, node.people, name, own[named], _mix(own), rules[index])

    root = branch(0, "Everyone")
    pending, drawn = [(0, 0, 0, root)], 1
    while pending and drawn < MAX_NODES:
        _, index, level, parent = heapq.heappop(pending)
        split = tree.nodes[index].split
        if split is None or level == MAX_LEVELS:
            continue
        by_size = sorted(split.children, key=lambda child: -tree.nodes[child].people)
        largest = set(by_size[:MAX_BRANCHES])
        for child, condition in zip(split.children, texts_below(index), strict=True):
            if child in largest:
                below = branch(child, condition)
                parent.children.append(below)
                heapq.heappush(pending, (-below.people, child, level + 1, below))
        drawn += len(largest)
        parent.unfolded = index == 0 or drawn <= _UNFOLDED_NODES
    return root


def strongest(tree: Tree, rules: Sequence[Rule], most: int) -> list[Rule]:
    """By weighted relative accuracy. The classes take turns, so that a rare one is not left out.

    So do risks above and below the usual one, which are listed from the highest.
    """
    shares = tree.node_probabilities()
    lifts = shares - shares[0]

    def side(rule: Rule) -> int:
        return int((lifts if rule.is_risk else shares)[rule.leaf].argmax())

    def gain(rule: Rule) -> float:
        return float(sum(tree.nodes[rule.leaf].weights) * lifts[rule.leaf, side(rule)])

    seen: Counter[int] = Counter()
    turn = {}
    ranked = sorted((rule for rule in rules if rule.conditions), key=gain, reverse=True)
    for rule in ranked:
        turn[rule.leaf] = seen[side(rule)]
        seen[side(rule)] += 1
    chosen = sorted(ranked, key=lambda rule: turn[rule.leaf])[:most]
    return sorted(chosen, key=lambda rule: -(rule.confidence if rule.is_risk else gain(rule)))


def _rules_below(tree: Tree) -> list[int]:
    rules = [1] * len(tree.nodes)
    for index in reversed(range(len(rules))):
        if split := tree.nodes[index].split:
            rules[index] = sum(rules[child] for child in split.children)
    return rules


def _mix(shares: Sequence[float]) -> list[tuple[int, float]]:
    largest = sorted(enumerate(shares), key=lambda pair: -pair[1])[:_CLASSES_IN_A_BAR]
    return [(position, share) for position, share in sorted(largest) if share]
