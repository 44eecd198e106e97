"""What joining gained a label holder, and what each party contributes."""

from __future__ import annotations

import math
from collections import Counter
from dataclasses import dataclass

import numpy as np

from ppdm.common.model.metrics import Report
from ppdm.common.model.results import Results
from ppdm.common.model.tree import Tree
from ppdm.report.judging import (
    COMBINED,
    Judged,
    best_model,
    has_partners,
    judged_models,
    model_alone,
)
from ppdm.report.scorecard import party_shares


@dataclass(frozen=True)
class Gain:
    """A model's AUC less that of the label holder alone, with its 95% interval."""

    model: Judged
    alone: Judged
    low: float
    high: float


def gain_of(report: Report) -> Gain | None:
    """That of the best model, unless only another's is beyond chance."""
    best, alone = best_model(report), model_alone(report)
    if not (best and alone and has_partners(report)):
        return None
    # With a cohort or sites, only `combined` is tested on the same people as the holder alone.
    differ = report.settings.get("cohort") or report.settings.get("sites")
    gains = [
        _gain(report, model, alone)
        for name, model in judged_models(report).items()
        if model.on_true_values and (name == COMBINED or not differ)
    ]
    return max(
        gains, key=lambda g: (g.low > 0, g.model.name == best.name, g.model.auc), default=None
    )


def _gain(report: Report, model: Judged, alone: Judged) -> Gain:
    if model.name == COMBINED and report.combined and report.combined.gain_ci:
        return Gain(model, alone, *report.combined.gain_ci)
    # The holder has no joint prediction for a test row, so the two scores are taken as
    # independent. Models that err on the same people make that cautious.
    down = math.hypot(model.auc - model.interval[0], alone.interval[1] - alone.auc)
    up = math.hypot(model.interval[1] - model.auc, alone.auc - alone.interval[0])
    return Gain(model, alone, model.auc - alone.auc - down, model.auc - alone.auc + up)


def shares_by_model(results: Results) -> dict[str, dict[str, float]]:
    if not has_partners(results.report):
        return {}
    shares = {
        name: contributions(model) if isinstance(model, Tree) else party_shares(model)
        for name, model in results.models.items()
    }
    return {name: own for name, own in shares.items() if own}


def contributions(tree: Tree) -> dict[str, float]:
    """Each party's share of the Gini impurity that the tree's splits remove, largest first."""
    shares, removed = tree.node_probabilities(), Counter[str]()
    weights = np.array([sum(node.weights) for node in tree.nodes])
    splits = {index: node.split for index, node in enumerate(tree.nodes) if node.split}
    parents = np.zeros(len(shares), np.intp)
    for index, split in splits.items():
        for child in split.children:
            parents[child] = index
    by_child = np.square(shares - shares[parents]).sum(axis=1) * (weights / weights.max())
    gains = np.bincount(parents, by_child, len(shares)).tolist()
    for index, split in splits.items():
        removed[tree.features[split.feature].party or "the table"] += gains[index]
    total = removed.total()
    return {party: float(own / total) for party, own in removed.most_common()} if total else {}
