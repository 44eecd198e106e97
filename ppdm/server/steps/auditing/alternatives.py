"""A joint study's alternative trees, among which the audit's true training counts choose.

Under strong noise, chance has a say in which splits are grown. Between mining and the audit's
end, each alternative is kept among the results' trees, under a name of its own.
"""

from __future__ import annotations

from collections.abc import Mapping

from ppdm.common.data.table import Floats, Positions
from ppdm.common.model.tree import Tree
from ppdm.common.protocol.audit import alternative_name, max_rules, model_of
from ppdm.mining.correction import corrected_loss
from ppdm.mining.training import Trained
from ppdm.server.store.results import StoredResults
from ppdm.server.store.study import Study


def trees_to_audit(trained: Trained, study: Study) -> dict[str, Tree]:
    """Each model's tree, then those of its alternatives for which the limit on rules has room."""
    trees = {name: model.tree for name, model in trained.models.items() if model.tree}
    for name, first in list(trees.items()):
        room = max_rules(study.matched_rows, study.config) - len(first.leaves)
        for number, tree in enumerate(trained.models[name].alternatives, 2):
            if (room := room - len(tree.leaves)) >= 0:
                trees[alternative_name(name, number)] = tree
    return trees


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
