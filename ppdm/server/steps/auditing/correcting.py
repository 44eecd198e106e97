"""Correct each tree from the audit's true training counts, and score what is delivered."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np

from ppdm.common.basics import limits
from ppdm.common.basics.files import replacing
from ppdm.common.data.split import class_weights, split_rows
from ppdm.common.data.table import Floats, Positions
from ppdm.common.model.predictions import read_predictions, write_predictions
from ppdm.common.model.rules import DENOISED, DENOISED_AND_CORRECTED
from ppdm.common.model.tree import Tree
from ppdm.measures.utility.performance import evaluate
from ppdm.mining.correction import artifactual_patterns, correct
from ppdm.server.steps.auditing.alternatives import best_of_each, keeping
from ppdm.server.steps.auditing.tree_figures import Tested, figures_of
from ppdm.server.store.merge import Merge
from ppdm.server.store.results import StoredResults
from ppdm.server.store.study import Study

_TRAINING, _TEST = 0, 1


def with_corrected_trees(
    study: Study, results: StoredResults, covered: Mapping[str, Positions]
) -> tuple[StoredResults, dict[str, Positions]]:
    """`covered` has each audited tree's true rows by node, class, and whether they test it.

    Gives each corrected tree's test rows by node and class too.
    """
    merge, report, config = Merge(study), results.report, study.config
    label = merge.label()
    training, testing, _ = split_rows(label, config.test_share)
    weights = class_weights(label.take(training), balanced=config.class_weight == "balanced")
    min_leaf, sampled = config.leaf_size(len(training)), len(label) > limits.AUDIT_ROWS
    of_training = {name: counts[:, :, _TRAINING] for name, counts in covered.items()}
    best = best_of_each(of_training, results, weights, min_leaf)
    results, covered = keeping(results, best), {model: covered[n] for model, n in best.items()}
    trees, shown, models = dict(results.trees), dict(results.shown_trees), dict(report.models)
    tested = {}
    for name, mined in results.trees.items():
        counts = covered[name][:, :, _TRAINING]
        correction = correct(mined, counts, weights, min_leaf)
        trees[name] = tree = correction.tree
        shown[name] = correction.of_view(shown[name])
        tested[name] = np.zeros((len(tree.nodes), len(tree.classes)), np.intp)
        np.add.at(tested[name], correction.node_of, covered[name][:, :, _TEST])
        variant = models[name].variant
        models[name] = models[name].replace(
            variant=DENOISED_AND_CORRECTED if variant == DENOISED else variant,
            leaves=len(tree.leaves),
            artifactual_patterns=artifactual_patterns(mined, counts, weights, sampled=sampled),
            corrected_rules=correction.corrected_rules,
            on_released=evaluate(label.names, label.codes[testing], _applied(tree, merge, testing)),
            **figures_of(study, report, Tested.of_tree(tree, tested[name])),
        )
    corrected = results.replace(
        report=report.replace(models=models), trees=trees, shown_trees=shown
    )
    return corrected, tested


def _applied(tree: Tree, merge: Merge, rows: Positions) -> Floats:
    return tree.probabilities(merge.features(rows, {feature.name for feature in tree.features}))


def predict_again(study: Study, results: StoredResults) -> None:
    """A plain study's released people without a label, by the trees as they are delivered."""
    if study.config.kind != "plain" or not (people := results.report.rows.unlabelled):
        return
    merge, stored = Merge(study), read_predictions(study.predictions_file, results.report, people)
    rows = np.flatnonzero(merge.label().missing)
    stored |= {name: _applied(tree, merge, rows) for name, tree in results.trees.items()}
    with replacing(study.predictions_file) as file:
        write_predictions(file, stored)
