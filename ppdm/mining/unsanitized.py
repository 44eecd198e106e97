"""A study's models on true values: the simulation's baseline, and a label holder's own."""

from collections.abc import Callable

from ppdm.common.basics import limits
from ppdm.common.data.split import class_weights
from ppdm.common.data.table import Categories, Positions, Table
from ppdm.common.model.metrics import Performance
from ppdm.common.model.study_config import MiningSettings
from ppdm.measures.utility.performance import evaluate
from ppdm.mining.correction import correct, leaf_counts
from ppdm.mining.training import train


def unsanitized_performance(
    features_of: Callable[[Positions], Table],
    label: Categories,
    training: Positions,
    testing: Positions,
    settings: MiningSettings,
) -> dict[str, Performance]:
    """Trees are corrected as a study's own are, so that only the data differs."""
    trained = train(features_of(training), label.take(training), settings)
    audited = training[training < limits.AUDIT_ROWS]
    weights = class_weights(label.take(training), balanced=settings.class_weight == "balanced")
    test_rows, performance = features_of(testing), {}
    for name, model in trained.models.items():
        if model.tree is None:
            probabilities = model.probabilities(test_rows)
        else:
            counts = leaf_counts(model.tree, features_of(audited), label.take(audited))
            tree = correct(model.tree, counts, weights, settings.leaf_size(len(training))).tree
            probabilities = tree.probabilities(test_rows)
        performance[name] = evaluate(label.names, label.codes[testing], probabilities)
    return performance
