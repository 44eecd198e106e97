"""Correct each tree from the audit's true training counts, and score what is delivered."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np

from ppdm.common.basics import limits
from ppdm.common.basics.files import replacing
from ppdm.common.data.split import class_weights, split_rows, unweighted
from ppdm.common.data.table import Floats, Positions
from ppdm.common.model.metrics import Performance, PredictionGroup, Report, RiskBands
from ppdm.common.model.predictions import read_predictions, write_predictions
from ppdm.common.model.rules import DENOISED, DENOISED_AND_CORRECTED
from ppdm.common.model.tree import Tree
from ppdm.measures.utility.performance import evaluate
from ppdm.mining.correction import Correction, artifactual_patterns, correct
from ppdm.mining.prediction_groups import groups_of_two_classes, prediction_groups
from ppdm.mining.risk_bands import risk_bands
from ppdm.server.steps.auditing.alternatives import best_of_each, keeping
from ppdm.server.store.merge import Merge
from ppdm.server.store.results import StoredResults
from ppdm.server.store.study import Study

_TRAINING, _TEST = 0, 1


def with_corrected_trees(
    study: Study, results: StoredResults, covered: Mapping[str, Positions]
) -> StoredResults:
    """`covered` has each audited tree's true rows by node, class, and whether they test it."""
    merge, report, config = Merge(study), results.report, study.config
    label = merge.label()
    training, testing, unlabelled = split_rows(label, config.test_share)
    weights = class_weights(label.take(training), balanced=config.class_weight == "balanced")
    min_leaf, sampled = config.leaf_size(len(training)), len(label) > limits.AUDIT_ROWS
    rarer = int(label.counts()[-1] <= label.counts()[0])  # Of two classes.
    of_training = {name: counts[:, :, _TRAINING] for name, counts in covered.items()}
    best = best_of_each(of_training, results, weights, min_leaf)
    results, covered = keeping(results, best), {model: covered[n] for model, n in best.items()}
    trees, shown, models = dict(results.trees), dict(results.shown_trees), dict(report.models)
    for name, mined in results.trees.items():
        counts = covered[name][:, :, _TRAINING]
        correction = correct(mined, counts, weights, min_leaf)
        trees[name] = tree = correction.tree
        shown[name] = correction.of_view(shown[name])
        variant = models[name].variant
        models[name] = models[name].replace(
            variant=DENOISED_AND_CORRECTED if variant == DENOISED else variant,
            leaves=len(tree.leaves),
            artifactual_patterns=artifactual_patterns(mined, counts, weights, sampled=sampled),
            corrected_rules=correction.corrected_rules,
            on_original=_on_true_values(correction, covered[name][:, :, _TEST]),
            on_released=evaluate(label.names, label.codes[testing], _applied(tree, merge, testing)),
        )
        if len(label.names) == 2:
            bands = _risk_bands(correction, covered[name][:, :, _TEST], weights, rarer, min_leaf)
            models[name] = models[name].replace(risk_bands=bands)
        if config.label_bands is not None:
            risks, tested = models[name].risk_bands, covered[name][:, :, _TEST]
            groups = (
                groups_of_two_classes(risks, rarer)
                if risks
                else _prediction_groups(correction, tested, weights, min_leaf)
            )
            models[name] = models[name].replace(prediction_groups=groups)
    if len(unlabelled):
        _predict_again(study, report, {n: _applied(trees[n], merge, unlabelled) for n in covered})
    return results.replace(report=report.replace(models=models), trees=trees, shown_trees=shown)


def _on_true_values(correction: Correction, testing: Positions) -> Performance | None:
    leaf, truth = np.nonzero(testing)
    if not len(leaf):
        return None
    probabilities = correction.tree.node_probabilities()[correction.node_of[leaf]]
    return evaluate(
        correction.tree.classes, truth.astype(np.int32), probabilities, testing[leaf, truth]
    )


def _risk_bands(
    correction: Correction, testing: Positions, class_weights: Floats, outcome: int, min_leaf: int
) -> RiskBands:
    weighted = correction.tree.node_probabilities()[correction.node_of]
    people = testing.sum(axis=1)
    flagged = int(people[weighted.argmax(axis=1) == outcome].sum())
    risks = unweighted(weighted, class_weights.tolist())[:, outcome]
    bands = risk_bands(risks, people, testing[:, outcome], flagged, min_leaf)
    return RiskBands(outcome=correction.tree.classes[outcome], bands=bands)


def _prediction_groups(
    correction: Correction, testing: Positions, class_weights: Floats, min_leaf: int
) -> tuple[PredictionGroup, ...]:
    weighted = correction.tree.node_probabilities()[correction.node_of]
    shares = unweighted(weighted, class_weights.tolist())
    return prediction_groups(shares, weighted.argmax(axis=1), testing, min_leaf)


def _applied(tree: Tree, merge: Merge, rows: Positions) -> Floats:
    return tree.probabilities(merge.features(rows, {feature.name for feature in tree.features}))


def _predict_again(study: Study, report: Report, corrected: Mapping[str, Floats]) -> None:
    stored = read_predictions(study.predictions_file, report, report.rows.unlabelled)
    with replacing(study.predictions_file) as file:
        write_predictions(file, {**stored, **corrected})
