"""Train on sanitized rows, and test on true ones that only pass through the method's disguise.

From Herranz, Matwin, Nin and Torra, "Classifying Data from Protected Statistical Datasets", 4.3.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from time import perf_counter

import numpy as np
from numpy.random import Generator

from ppdm.common.data.group_statistics import GroupStatistics
from ppdm.common.data.split import class_weights
from ppdm.common.data.table import Categories, Flags, Floats, Positions, Table
from ppdm.common.model.study_config import MiningSettings
from ppdm.compare.datasets import PartitionedSample
from ppdm.compare.experiments import Failure, Fit, FitMetrics
from ppdm.compare.releases import joined
from ppdm.measures.utility.performance import evaluate
from ppdm.mining.correction import artifactual_patterns, correct, leaf_counts
from ppdm.mining.denoising import Noise
from ppdm.mining.selection.registry import selector_named
from ppdm.mining.training import Model, train
from ppdm.sanitizers.base import Sanitizer
from ppdm.sanitizers.protection import sanitize_once


@dataclass(frozen=True, eq=False)
class Fold:
    """Every table is in released units."""

    number: int
    released: Table
    group_statistics: GroupStatistics
    noise: dict[str, Noise]
    label: Categories
    true_training: Table
    true_test: Table
    test_label: Categories
    seconds: float


def fold_numbers(label: Categories, folds: int, rng: Generator) -> Positions:
    """Each row's fold. Sizes differ by at most one, in all and within each class."""
    shuffled = rng.permutation(len(label))
    numbers = np.empty(len(label), np.intp)
    numbers[shuffled[np.argsort(label.codes[shuffled], kind="stable")]] = np.arange(len(label))
    return numbers % folds


def sanitized_fold(
    number: int,
    sample: PartitionedSample,
    is_test: Flags,
    sanitizers: Sequence[Sanitizer],
    rng: Generator,
) -> Fold:
    training, test = sample.take(np.flatnonzero(~is_test)), sample.take(np.flatnonzero(is_test))
    started = perf_counter()
    drawn = [
        sanitize_once(own, sanitizer, rng)
        for own, sanitizer in zip(training.parties(), sanitizers, strict=True)
    ]
    released = joined(disguise.apply(perturbed.table) for perturbed, disguise in drawn)
    seconds = perf_counter() - started
    disguised = joined(
        disguise.apply(own.features)
        for own, (_, disguise) in zip(sample.parties(), drawn, strict=True)
    )
    noise: dict[str, Noise] = {}
    variances: dict[str, Floats] = {}
    shares: dict[str, Mapping[str, Floats]] = {}
    for perturbed, _ in drawn:
        noise |= {**perturbed.noise, **perturbed.level_noise}
        variances |= perturbed.spread.variances
        shares |= perturbed.spread.shares
    return Fold(
        number=number,
        released=released.updated({n: own.compact() for n, own in released.categories.items()}),
        group_statistics=GroupStatistics(variances, shares),
        noise=noise,
        label=training.label,
        true_training=disguised.take(~is_test),
        true_test=disguised.take(is_test),
        test_label=test.label,
        seconds=seconds,
    )


def fit_and_evaluate(fold: Fold, mining: MiningSettings) -> list[Fit]:
    """A fit for each classifier. One that fails leaves the others standing."""
    try:
        return _fit_together(fold, mining)
    except Exception as error:
        first, *others = mining.classifiers
        if not others:
            place = {"selection": mining.selection, "classifier": first}
            return [Fit(fold=fold.number, failure=Failure.of(error), **place)]
    alone = (mining.replace(classifiers=(name,)) for name in mining.classifiers)
    return [fit for settings in alone for fit in fit_and_evaluate(fold, settings)]


def _fit_together(fold: Fold, mining: MiningSettings) -> list[Fit]:
    started = perf_counter()
    trained = train(
        fold.released, fold.label, mining, group_statistics=fold.group_statistics, noise=fold.noise
    )
    fitting = sum(model.cost.seconds for model in trained.models.values())
    select_seconds = max(perf_counter() - started - fitting, 0.0)
    chosen = set(trained.selected)
    selected = tuple(place for place, name in enumerate(fold.released) if name in chosen)
    return [
        Fit(
            fold=fold.number,
            selection=mining.selection,
            classifier=name,
            metrics=_metrics(fold, model, mining).replace(select_seconds=select_seconds),
            selected=None if selector_named(mining.selection).projects else selected,
            note=model.variant,
        )
        for name, model in trained.models.items()
    ]


def _metrics(fold: Fold, model: Model, mining: MiningSettings) -> FitMetrics:
    tree, artifactual = model.tree, None
    if tree:  # As a study's audit does.
        weights = class_weights(fold.label, balanced=mining.class_weight == "balanced")
        counts = leaf_counts(tree, fold.true_training, fold.label)
        artifactual = artifactual_patterns(tree, counts, weights)
        tree = correct(tree, counts, weights, mining.leaf_size(len(fold.label))).tree
    started = perf_counter()
    probabilities = (tree or model).probabilities(fold.true_test)
    predict_seconds = perf_counter() - started
    performance = evaluate(fold.label.names, fold.test_label.codes, probabilities)
    return FitMetrics(
        **performance.model_dump(include=set(FitMetrics.model_fields)),
        weighted_precision=performance.weighted.precision,
        weighted_f1=performance.weighted.f1,
        leaves=len(tree.leaves) if tree else None,
        tree_artifactual_patterns=artifactual,
        sanitize_seconds=fold.seconds,
        fit_seconds=model.cost.seconds,
        predict_seconds=predict_seconds,
        peak_memory_mb=model.cost.peak_memory_mb,
    )
