"""CART, C4.5 and ID3: the classifiers whose rules can be shown and audited."""

from functools import partial
from typing import Literal

from ppdm.mining.classifiers.base import Classifier, FittedModel
from ppdm.mining.examples import Examples
from ppdm.mining.trees.study import grow_study_tree


def fit(algorithm: Literal["cart", "c45", "id3"], examples: Examples) -> FittedModel:
    tree = grow_study_tree(
        algorithm,
        examples.features,
        examples.label,
        min_leaf=examples.min_leaf,
        class_weights=examples.class_weights,
    )
    return FittedModel(lambda table, group_statistics: tree.probabilities(table), tree)


def single_tree(algorithm: Literal["cart", "c45", "id3"]) -> Classifier:
    return Classifier(partial(fit, algorithm), gives_tree=True)
