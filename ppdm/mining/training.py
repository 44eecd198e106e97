"""A study's mining step: select features, then fit each classifier, on training rows alone."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from types import MappingProxyType

import numpy as np

from ppdm.common.basics import progress
from ppdm.common.basics.errors import InputError
from ppdm.common.basics.names import quoted
from ppdm.common.data.group_statistics import GroupStatistics
from ppdm.common.data.table import Categories, Floats, Table
from ppdm.common.model.linear import MANY_CLASSES, LinearModel
from ppdm.common.model.metrics import Cost, Performance, SelectionMetrics
from ppdm.common.model.study_config import MiningSettings
from ppdm.common.model.tree import Tree
from ppdm.mining.classifiers.base import FittedModel
from ppdm.mining.classifiers.fitting import fit_safely
from ppdm.mining.classifiers.registry import classifier_named
from ppdm.mining.cost import with_cost
from ppdm.mining.denoised_trees import Denoised, denoised, is_denoised
from ppdm.mining.denoising import Noise
from ppdm.mining.examples import Examples
from ppdm.mining.selection.base import Selection
from ppdm.mining.selection.registry import selector_named

_EXACT = GroupStatistics()

_NOT_COUNTED = "The audit did not test it on true values, so it keeps its fit to noisy rows."


@dataclass(frozen=True, eq=False)
class Model:
    """It lives in the aggregator's memory. Only its tree or linear form may be stored."""

    tree: Tree | None
    """Only when the model has rules over the table's own columns."""
    linear: LinearModel | None
    """Only when the model is a sum over the table's own columns."""
    reason: str | None
    """Why there is no tree."""
    variant: str | None
    cost: Cost
    _classes: int
    _selection: Selection
    _fitted: FittedModel
    alternatives: tuple[Tree, ...] = ()
    """Other trees for the same job, from parts of the training rows."""

    def probabilities(self, table: Table, group_statistics: GroupStatistics = _EXACT) -> Floats:
        """From the whole table, with a column for each of the label's names."""
        if not table.rows:
            return np.empty((0, self._classes))
        return self._fitted.probabilities(*self._selection.apply(table, group_statistics))


@dataclass(frozen=True, eq=False)
class Trained:
    scores: dict[str, float | None]
    """Best first."""
    selected: tuple[str, ...]
    selection: SelectionMetrics
    models: dict[str, Model]
    warnings: tuple[str, ...]


def train(
    features: Table,
    label: Categories,
    settings: MiningSettings,
    *,
    group_statistics: GroupStatistics = _EXACT,
    noise: Mapping[str, Noise] = MappingProxyType({}),
    alternatives: int = 0,
) -> Trained:
    """Pass training rows only. The same rows in the same order give the same models."""
    examples = Examples(
        features, label, settings.class_weight == "balanced", 1, group_statistics, noise
    )
    if label.missing.any():
        examples = examples.take(~label.missing)
    if not examples.rows:
        raise InputError("No training row has a label, so there is nothing to learn from.")

    progress.step("Selecting features")
    selection = selector_named(settings.selection).select(examples, settings.selection_threshold)
    released = examples.features
    examples = _as_selected(examples, selection, settings.leaf_size(examples.rows))
    samples = None
    if settings.denoise and any(map(is_denoised, settings.classifiers)):
        samples = denoised(examples, released)
    models, warnings = {}, [selection.warning]
    for name in settings.classifiers:
        progress.step(f"Fitting {name}")
        models[name], warning = _fit(name, examples, samples, selection)
        warnings.append(warning)
        if samples and is_denoised(name) and (first := models[name].tree):
            grown = samples.alternatives(name, alternatives)
            others = tuple(tree.replace(class_weights=first.class_weights) for tree in grown)
            models[name] = replace(models[name], alternatives=others)
    return Trained(
        scores=dict(sorted(selection.scores.items(), key=lambda item: -item[1])),
        selected=selection.selected,
        selection=SelectionMetrics(
            method=settings.selection, cutoff=selection.cutoff, note=selection.note
        ),
        models=models,
        warnings=tuple(filter(None, warnings)),
    )


def preflight(settings: MiningSettings, rows: int, columns: int) -> list[str]:
    """What will run differently from its usual form, on this many training rows and columns."""
    selector = selector_named(settings.selection)
    forecasts = {f"Selection by {settings.selection}": selector.forecast(rows, columns)}
    for name in settings.classifiers:
        forecasts[name] = classifier_named(name).forecast(rows, columns)
    warnings = [f"{name} {forecast}." for name, forecast in forecasts.items() if forecast]
    if settings.selection_threshold != "auto" and not selector.takes_threshold:
        warnings.append(f"selection_threshold has no effect with selection {settings.selection!r}.")
    return warnings


def score_warnings(model_name: str, scores: Performance, settings: MiningSettings) -> list[str]:
    """What a good accuracy may be hiding."""
    ignored = [name for name, one in scores.per_class.items() if one.rows and one.precision is None]
    # A rare outcome is seldom the likelier of two. The ranking is what matters then.
    if not ignored or (len(scores.per_class) == 2 and scores.auc != 0.5):
        return []
    remedy = (
        'For a rare outcome, try class_weight = "balanced".'
        if settings.class_weight == "none" and len(scores.per_class) > 2
        else "There may be too few such people, or no column that sets them apart."
    )
    noun = "class" if len(ignored) == 1 else "classes"
    return [f"{model_name} never predicts the {noun} {quoted(ignored)} on the test rows. {remedy}"]


def _as_selected(examples: Examples, selection: Selection, min_leaf: int) -> Examples:
    features, group_statistics = selection.apply(examples.features, examples.group_statistics)
    projected = selection.project is not None
    return replace(
        examples,
        features=features,
        min_leaf=min_leaf,
        group_statistics=group_statistics,
        noise={} if projected else examples.noise,
        one_scale=projected,
    )


def _fit(
    name: str, examples: Examples, samples: Denoised | None, selection: Selection
) -> tuple[Model, str | None]:
    classifier = classifier_named(name)

    def fit() -> tuple[FittedModel, str | None]:
        if samples and is_denoised(name):
            return samples.fit(name), None
        return fit_safely(name, classifier, examples)

    (fitted, warning), cost = with_cost(fit)
    tree, reason = fitted.tree, None
    if fitted.linear and not selection.project:
        reason = MANY_CLASSES if len(examples.label.names) > 2 else _NOT_COUNTED
    elif tree is None:
        reason = f"{name} is not a single tree, so it has no rules that the parties could check."
    elif selection.project:
        tree = None
        reason = "Its rules test components that mix the parties' columns, so none can check them."
    classes = len(examples.label.names)
    linear = None if selection.project else fitted.linear
    if examples.balanced:
        weight_of = dict(zip(examples.label.names, examples.class_weights.tolist(), strict=True))
        tree = tree and tree.replace(class_weights=[weight_of[c] for c in tree.classes])
        linear = linear and linear.replace(class_weights=[weight_of[c] for c in linear.classes])
    return Model(tree, linear, reason, fitted.variant, cost, classes, selection, fitted), warning
