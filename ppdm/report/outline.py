"""As much of a tree as a page can draw, and its strongest rules."""

from __future__ import annotations

import heapq
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

from ppdm.common.model.rules import Rule, branch_texts
from ppdm.common.model.tree import Node, Tree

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
    mix: list[tuple[int, float]]
    """The largest classes by position, with their shares."""
    rules: int
    """The leaves from here down."""
    children: list[Branch] = field(default_factory=list)
    unfolded: bool = False

    @property
    def confidence(self) -> float:
        return max(share for _, share in self.mix)

    @property
    def rules_left_out(self) -> int:
        return self.rules - sum(child.rules for child in self.children) if self.rules > 1 else 0


def outline_of(tree: Tree) -> Branch:
    """The branches that hold the most people are drawn first, and the very first start unfolded."""
    rules, texts_below = _rules_below(tree), branch_texts(tree)

    def branch(index: int, condition: str) -> Branch:
        node = tree.nodes[index]
        predicted = tree.classes[node.predicted]
        return Branch(condition, node.people, predicted, _mix(node), rules[index])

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
    """By weighted relative accuracy. The classes take turns, so that a rare one is not left out."""
    everyone = tree.nodes[0].weights
    total = sum(everyone)

    def gain(rule: Rule) -> float:
        leaf = tree.nodes[rule.leaf]
        return max(leaf.weights) - sum(leaf.weights) * (everyone[leaf.predicted] / total)

    seen: Counter[str] = Counter()
    turn = {}
    ranked = sorted((rule for rule in rules if rule.conditions), key=gain, reverse=True)
    for rule in ranked:
        turn[rule.leaf] = seen[rule.predicted]
        seen[rule.predicted] += 1
    chosen = sorted(ranked, key=lambda rule: turn[rule.leaf])[:most]
    return sorted(chosen, key=gain, reverse=True)


def _rules_below(tree: Tree) -> list[int]:
    rules = [1] * len(tree.nodes)
    for index in reversed(range(len(rules))):
        if split := tree.nodes[index].split:
            rules[index] = sum(rules[child] for child in split.children)
    return rules


def _mix(node: Node) -> list[tuple[int, float]]:
    total = sum(node.weights)
    largest = sorted(enumerate(node.weights), key=lambda pair: -pair[1])[:_CLASSES_IN_A_BAR]
    return [(position, weight / total) for position, weight in sorted(largest) if weight]
