"""A joint study's alternative trees, among which the audit's true training counts choose.

Under strong noise, chance has a say in which splits are grown. Between mining and the audit's
end, each alternative is kept among the results' trees, under a name of its own.
"""

from __future__ import annotations

from collections.abc import Mapping

from ppdm.common.basics import limits
from ppdm.common.data.table import Floats, Positions
from ppdm.common.model.row_queries import Rules, max_rules
from ppdm.common.model.tree import Tree
from ppdm.mining.correction import corrected_loss, cut_back
from ppdm.mining.training import Trained
from ppdm.secure.round_plan import rule_counts
from ppdm.server.store.results import StoredResults
from ppdm.server.store.study import Study


def trees_to_audit(trained: Trained, study: Study) -> dict[str, Tree]:
    """Each model's tree, then those of its alternatives for which the limit on rules has room."""
    trees = {name: model.tree for name, model in trained.models.items() if model.tree}
    for name, first in list(trees.items()):
        room = max_rules(study.matched_rows, study.config) - len(first.leaves)
        for number, tree in enumerate(trained.models[name].alternatives, 2):
            if (room := room - len(tree.leaves)) >= 0:
                trees[f"{name} {number}"] = tree
    return trees


def rules_within(results: StoredResults, budget: int) -> list[Rules]:
    """What the budget of exact counts pays for: each model's tree first, then its alternatives.

    Where even the models' own trees are too much, they give up their smallest rules.
    """
    classes, sizes = (
        len(results.report.classes),
        {n: len(t.leaves) for n, t in results.trees.items()},
    )
    room = min(budget // max(rule_counts(2, classes), 1), limits.AUDIT_RULES - len(sizes))
    models, rules = sorted((n for n in sizes if n == model_of(n)), key=sizes.__getitem__), {}
    for place, name in enumerate(models):
        rules[name] = min(sizes[name], 1 + room // (len(models) - place))
        room -= rules[name] - 1
    room //= 2  # The patterns need their share too.
    for name in sorted(sizes.keys() - rules.keys(), key=lambda name: (name.split()[1], name)):
        if (room := room - (sizes[name] - 1)) >= 0:
            rules[name] = sizes[name]
    return [
        Rules(
            model=name,
            classes=classes,
            tree=cut_back(results.trees[name], rules[name]),
            shown=cut_back(results.shown_trees[name], rules[name]),
        )
        for name in sizes
        if name in rules
    ]


def model_of(tree_name: str) -> str:
    return tree_name.partition(" ")[0]


def best_of_each(
    training: Mapping[str, Positions], results: StoredResults, class_weights: Floats, min_leaf: int
) -> dict[str, str]:
    """By model, the name of the tree that fits the true training rows best."""

    def loss(name: str) -> float:
        return corrected_loss(results.trees[name], training[name], class_weights, min_leaf)

    rivals: dict[str, list[str]] = {}
    for name in training:
        rivals.setdefault(model_of(name), []).append(name)
    return {model: min(own, key=loss) if own[1:] else own[0] for model, own in rivals.items()}


def keeping(results: StoredResults, best: Mapping[str, str]) -> StoredResults:
    """One tree for each model: the best, or else the one grown on all training rows."""
    kept = {name: best.get(name, name) for name in results.trees if name == model_of(name)}
    return results.replace(
        trees={model: results.trees[name] for model, name in kept.items()},
        shown_trees={model: results.shown_trees[name] for model, name in kept.items()},
    )
