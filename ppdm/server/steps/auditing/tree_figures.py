"""What a report says of a model, from a table of its test rows by prediction and class."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ppdm.common.data.split import unweighted
from ppdm.common.data.table import Floats, Positions
from ppdm.common.model.metrics import Performance, Report, RiskBands
from ppdm.common.model.tree import Tree
from ppdm.measures.utility.performance import evaluate
from ppdm.measures.utility.risk_scores import macro_scores, noisy_share_interval, risk_scores
from ppdm.mining.prediction_groups import groups_of_two_classes, prediction_groups
from ppdm.mining.risk_bands import risk_bands
from ppdm.server.store.study import Study


class Tested(NamedTuple):
    """A model's test rows, with a row for each prediction that it can make."""

    weighted: Floats
    """The probabilities, with class weights in them."""
    people: Floats
    """How many train there."""
    cells: Positions
    """The test rows by class."""
    class_weights: Sequence[float] | None

    @classmethod
    def of_tree(cls, tree: Tree, by_node: Positions) -> Tested:
        leaves = np.array(tree.leaves)
        people = np.array([tree.nodes[leaf].people for leaf in leaves], float)
        weighted = tree.node_probabilities()[leaves]
        return cls(weighted, people, by_node[leaves], tree.class_weights)


def figures_of(study: Study, report: Report, tested: Tested, variance: float = 0) -> dict[str, Any]:
    """`variance` is that of the noise in the cells."""
    weighted, cells, classes = tested.weighted, tested.cells, report.classes
    if not cells.any():
        return {"on_original": None, "risk_bands": None, "prediction_groups": None}
    config, people = study.config, cells.sum(axis=1)
    min_leaf, shares = (
        config.leaf_size(report.rows.train),
        unweighted(weighted, tested.class_weights),
    )
    performance, bands, groups = performance_of(classes, weighted, cells, variance), None, None
    if report.event is not None:
        event = classes.index(report.event)
        risks, flagged = shares[:, event], int(people[weighted.argmax(axis=1) == event].sum())
        scores = risk_scores(cells[:, [1 - event, event]].astype(np.float64), risks, variance)
        performance = performance.replace(**dict(scores)) if scores.auc is not None else performance
        found = risk_bands(risks, people, cells[:, event], flagged, min_leaf)
        bands = RiskBands(outcome=classes[event], bands=found)
        groups = groups_of_two_classes(bands, event) if config.label_bands else None
    else:
        of_classes = (
            risk_scores(np.column_stack([people - own, own]).astype(np.float64), risks, variance)
            for own, risks in zip(cells.T, weighted.T, strict=True)
        )
        performance = performance.replace(auc_ci=macro_scores(list(of_classes)).auc_ci)
        if config.label_bands:
            groups = prediction_groups(shares, weighted.argmax(axis=1), cells, min_leaf)
    return {"on_original": performance, "risk_bands": bands, "prediction_groups": groups}


def performance_of(
    classes: Sequence[str], weighted: Floats, cells: Positions, variance: float
) -> Performance:
    row, truth = np.nonzero(cells)
    found = evaluate(classes, truth.astype(np.int32), weighted[row], cells[row, truth])
    if not variance:
        return found
    interval = noisy_share_interval(
        found.accuracy * found.rows, found.rows, variance * len(cells) / 2
    )
    return found.replace(accuracy_ci=interval)
