"""No party is shown an exact count: leaves, confusion matrices and risk bands get noise, once.

This is no part of epsilon. It keeps a reader from working out the few people in a small cell.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping

import numpy as np

from ppdm.common.basics.scratch import is_scratch
from ppdm.common.data.split import unweighted
from ppdm.common.data.table import Floats, Positions
from ppdm.common.model.tree import Tree
from ppdm.common.protocol.steps import RELEASE
from ppdm.measures.utility.risk_scores import with_totals, without_negatives
from ppdm.mining.correction import summed_upward
from ppdm.secure.keystream import Keystream
from ppdm.secure.noise import discrete_gaussian
from ppdm.server.steps.auditing.tree_figures import Tested, figures_of, performance_of
from ppdm.server.store.results import StoredResults
from ppdm.server.store.study import Study

VARIANCE = 4
_PEOPLE_PER_GROUP = 30
_MAX_GROUPS, _MAX_GROUPS_OF_TWO_CLASSES = 60, 16
Noise = Callable[[Floats], Floats]


def noise_for(study: Study, purpose: str) -> Noise:
    releases = (each.uploads[RELEASE.name] for each in study.participants.values())
    stream = Keystream(study.noise_secret, purpose, *releases)

    def with_noise(cells: Floats) -> Floats:
        """The head count of a table is public, so it stays."""
        noise = discrete_gaussian(stream, VARIANCE, cells.size).reshape(cells.shape)
        return np.asarray(cells + noise - noise.mean())

    return with_noise


def blurred(
    study: Study,
    results: StoredResults,
    by_node: Mapping[str, Positions],
    linear: Mapping[str, Tested],
) -> StoredResults:
    """`by_node` has each audited tree's true test rows, by node and class."""
    with_noise = noise_for(study, "shown counts")
    report, trees, shown = results.report, dict(results.trees), dict(results.shown_trees)
    models = dict(report.models)
    for name, metrics in report.models.items():
        if exact := metrics.on_released:
            confusion = _whole(without_negatives(with_noise(np.array(exact.confusion)).T).T)
            noisy = performance_of(report.classes, np.eye(len(confusion)), confusion.T, VARIANCE)
            # In full, an AUC is a fraction whose denominator gives the classes' sizes.
            auc = exact.auc and round(exact.auc, 3)
            metrics = metrics.replace(on_released=noisy.replace(auc=auc))
        if name in trees:
            trees[name] = _with_noisy_leaves(
                trees[name], with_noise, study.config.leaf_size(report.rows.train)
            )
            nodes = zip(trees[name].nodes, shown[name].nodes, strict=True)
            shown[name] = shown[name].replace(
                nodes=[node.replace(split=seen.split) for node, seen in nodes]
            )
        tested = Tested.of_tree(trees[name], by_node[name]) if name in by_node else linear.get(name)
        if tested and tested.cells.any():
            weighted, cells = _grouped(tested)
            shares = unweighted(weighted, tested.class_weights)
            noisy_cells = _filled(_steadied(with_noise(cells), shares), weighted.argmax(axis=1))
            tested = tested._replace(weighted=weighted, cells=noisy_cells)
            metrics = metrics.replace(**figures_of(study, report, tested, VARIANCE))
        models[name] = metrics
    return results.replace(
        report=report.replace(models=models),
        trees=trees,
        shown_trees=shown,
        exact_models=report.models if is_scratch(study.folder) else {},
    )


def _with_noisy_leaves(tree: Tree, with_noise: Noise, min_leaf: int) -> Tree:
    """Each rule still predicts its class."""
    leaves, class_weights = tree.leaves, np.array(tree.class_weights or [1.0] * len(tree.classes))
    exact = np.array([tree.nodes[leaf].weights for leaf in leaves]) / class_weights
    exact *= ([tree.nodes[leaf].people for leaf in leaves] / exact.sum(axis=1))[:, None]
    # Whole noise would leave a fraction as it is, and the counts could be solved from it.
    noisy = with_noise(_whole(exact).astype(np.float64))
    people = np.maximum(np.rint(noisy.sum(axis=1)), min_leaf)
    # One more person, of the usual kind, keeps any class from seeming impossible.
    usual = np.maximum(noisy.sum(axis=0), 1)
    cells = without_negatives(noisy.T).T + usual / usual.sum()
    weights, own = cells * class_weights, np.array([tree.nodes[leaf].predicted for leaf in leaves])
    rows = np.flatnonzero(weights.argmax(axis=1) != own)
    weights[rows, own[rows]] = 1.01 * weights[rows].max(axis=1)
    weights *= (people / (weights / class_weights).sum(axis=1))[:, None]
    at_nodes = np.zeros((len(tree.nodes), 1 + len(tree.classes)))
    at_nodes[leaves] = np.column_stack([people, weights])
    nodes = (
        node.replace(people=round(line[0]), weights=line[1:])
        for node, line in zip(tree.nodes, summed_upward(tree, at_nodes).tolist(), strict=True)
    )
    return tree.replace(nodes=tuple(nodes))


def _grouped(tested: Tested) -> tuple[Floats, Floats]:
    """Pool rows that predict alike, since every cell adds noise. Only the model decides which.

    Gives each group's mean probabilities, and its test rows by class.
    """
    weighted, people = tested.weighted, tested.people
    most = _MAX_GROUPS_OF_TWO_CLASSES if weighted.shape[1] == 2 else _MAX_GROUPS
    wanted = min(tested.cells.sum() / _PEOPLE_PER_GROUP, most)
    order = np.lexsort((weighted.max(axis=1), weighted.argmax(axis=1)))
    slot = (np.cumsum(people[order]) - people[order] / 2) / people.sum() * wanted // 1
    group = np.unique(slot + most * weighted.argmax(axis=1)[order], return_inverse=True)[1]
    members = np.zeros((group.max() + 1, len(people)))
    members[group, order] = 1
    return members * people @ weighted / (members @ people)[:, None], members @ tested.cells


def _steadied(noisy: Floats, shares: Floats) -> Floats:
    """With many classes most cells are empty, and noise alone would fill them with mistakes.

    So a cell moves toward what the tree expects, as far as its noise exceeds its own spread.
    """
    if shares.shape[1] == 2:
        return noisy
    expected = shares * np.maximum(noisy.sum(axis=1, keepdims=True), 0)
    spread = expected * (1 + expected / 4) + 0.25
    steadied = expected + (noisy - expected) * spread / (spread + VARIANCE)
    return np.asarray(steadied * noisy.sum() / steadied.sum())


def _filled(noisy: Floats, predicted: Positions) -> Positions:
    """The nearest table of people. The confusion matrix is settled first, as it has least noise."""
    classes = np.unique(predicted)
    confusion = without_negatives(
        np.array([noisy[predicted == each].sum(axis=0) for each in classes])
    )
    cells = np.zeros(noisy.shape)
    for each, totals in zip(classes, confusion, strict=True):
        cells[predicted == each] = without_negatives(with_totals(noisy[predicted == each], totals))
    order = np.argsort(predicted, kind="stable")
    return np.asarray(_whole(cells[order].T).T[np.argsort(order)])


def _whole(cells: Floats) -> Positions:
    """Rounded so that no run of cells drifts from its sum."""
    return np.diff(np.rint(np.cumsum(cells)), prepend=0).astype(np.intp).reshape(cells.shape)
