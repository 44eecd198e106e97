"""Try to rebuild every row's quartiles from what the aggregator receives in a small study.

The study is a real, plain one, so that all 30 columns leave: 150 people of scikit-learn's copy of
the Wisconsin breast cancer table, at three parties. The search gives each cell a chance of being in
each quartile, and moves these by noisy projected gradient descent. It weighs the releases by their
exact likelihood, and fits the audit's exact tables and its counts for the trees' rules. As a
control, the same search is given the tables of all pairs of columns.
"""

import argparse
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import combinations
from typing import Any
from unittest.mock import patch

import numpy as np
import pandas as pd
from sklearn.datasets import load_breast_cancer

import ppdm
from ppdm.api.federation import Federation
from ppdm.common.data.split import held_out
from ppdm.common.data.table import Flags, Floats, Positions, Table
from ppdm.common.model.row_queries import CrossCount, Rules
from ppdm.common.model.tree import Tree
from ppdm.server.steps import audit, rounds
from ppdm.server.store.merge import Merge
from ppdm.server.store.study import Study
from tests.support.attacks import level_transitions

PEOPLE, COLUMNS, PARTIES, LEVELS = 150, 30, 3, 15
QUARTILE = np.searchsorted((PEOPLE - 1) * np.arange(1, 4) // 4, np.arange(PEOPLE))
LEVEL = np.arange(PEOPLE) * LEVELS // PEOPLE
"""By rank. No two people share a value, which the attacker is taken to know."""
LABEL = COLUMNS
"""The label's place among the columns. It arrives true."""
Tables = dict[tuple[int, int], Positions]


@dataclass(frozen=True)
class Received:
    classes: Positions
    groups: Flags
    """By person, and class and whether they are a test row."""
    likelihoods: Floats
    """P(the released level | the true rank), by column, person and rank."""
    tables: Tables
    rules: Flags
    """The ranks that meet each rule, by rule, column and rank."""
    rule_counts: Positions
    """By rule and group."""


def population(seed: int) -> pd.DataFrame:
    rng = np.random.default_rng(seed)
    values, outcome = load_breast_cancer(return_X_y=True)
    rows = rng.permutation(len(values))[:PEOPLE]
    untied = values[rows] + rng.random((PEOPLE, COLUMNS)) * 1e-6
    return pd.DataFrame(untied).add_prefix("x").assign(y=np.where(outcome[rows], "yes", "no"))


def overheard(frame: pd.DataFrame, seed: int) -> tuple[Received, Positions]:
    """Run the study. Gives what the aggregator held at its end, and the true ranks in its order."""
    seen: dict[str, Any] = {}
    with_cost, matched = audit.with_cost, Federation.matched

    def listening(study: Study, report: Any) -> Any:
        seen["received"] = _received(study)
        return with_cost(study, report)

    def noting_order(running: Federation) -> Any:
        return seen.setdefault("order", matched(running))

    shares = np.split(frame.columns[:COLUMNS].to_numpy(), PARTIES)
    parties = {f"p{i}": frame[[*own, "y"]].assign(id=frame.index) for i, own in enumerate(shares)}
    with (
        patch.object(audit, "with_cost", listening),
        patch.object(Federation, "matched", noting_order),
    ):
        plain = {"max_joint_risk": 1, "classifiers": ["cart", "c45"]}
        ppdm.simulate(parties, id="id", label="y", seed=seed, baseline=False, **plain)
    values = frame.iloc[seen["order"]["p0"], :COLUMNS].to_numpy()
    return seen["received"], np.ascontiguousarray(values.argsort(axis=0).argsort(axis=0))


def _place(name: str) -> int:
    column = name.split(".")[-1]
    return LABEL if column == "y" else int(column[1:])


def _received(study: Study) -> Received:
    merge = Merge(study)
    label, released = merge.label(), merge.features(np.arange(PEOPLE))
    likelihoods = np.zeros((COLUMNS, PEOPLE, PEOPLE))
    for name, noise in merge.noise().items():
        assert not isinstance(noise, float)
        values, shown = np.unique(released.numbers[name].values, return_inverse=True)
        assert len(values) == LEVELS
        transitions = level_transitions(np.full(LEVELS, 1 / LEVELS), noise.strength)
        likelihoods[_place(name)] = transitions[LEVEL][:, shown].T + 1e-12

    tables, rules, counts = {}, [], []
    asked, answers = rounds._plan(study, 0).round.queries, rounds._stored_answers(study, 0)
    for query, answer in zip(asked, answers, strict=True):
        if isinstance(query, CrossCount) and not query.is_of_release:
            places = (_place(getattr(digit, "column", "y")) for digit in query.digits)
            tables[tuple(places)] = np.pad(answer.cells, (0, 4))[:4, :4].astype(np.intp)
        elif isinstance(query, Rules):
            covered, anyone = audit._by_node(query, answer), np.ones((COLUMNS, PEOPLE), bool)
            for leaf, rule in _rules(query.tree, 0, anyone, released):
                rules.append(rule)
                counts.append(covered[leaf].ravel())
    classes = label.codes.astype(np.intp)
    groups = (2 * classes + held_out(label, study.config.test_share))[:, None] == np.arange(4)
    return Received(classes, groups, likelihoods, tables, np.array(rules), np.array(counts))


def _rules(tree: Tree, node: int, met: Flags, released: Table) -> Iterator[tuple[int, Flags]]:
    if (split := tree.nodes[node].split) is None:
        yield node, met
        return
    name = tree.features[split.feature].name
    is_low = (np.unique(released.numbers[name].values) <= split.threshold)[LEVEL]
    for child, side in zip(split.children, (is_low, ~is_low), strict=True):
        narrower = met.copy()
        narrower[_place(name)] &= side
        yield from _rules(tree, child, narrower, released)


def _table(first: Positions, second: Positions) -> Positions:
    return np.bincount(4 * first + second, minlength=16).reshape(4, 4)


def tables_of(ranks: Positions, classes: Positions, pairs: Any) -> Tables:
    items = np.column_stack([QUARTILE[ranks], classes])
    return {(i, j): _table(items[:, i], items[:, j]) for i, j in pairs}


def fits(ranks: Positions, received: Received) -> bool:
    """Whether these ranks give exactly the counts that were received."""
    tables = tables_of(ranks, received.classes, received.tables)
    meets = received.rules[:, np.arange(COLUMNS), ranks].all(axis=2)
    return np.array_equal(meets.astype(int) @ received.groups, received.rule_counts) and all(
        np.array_equal(tables[pair], table) for pair, table in received.tables.items()
    )


def searched(received: Received, tables: Tables, steps: int, seed: int) -> Positions:
    """Each cell's quartile, by person and column. Chances are by quartile, column and person."""
    rng, single = np.random.default_rng(seed), np.float32
    in_quartile = np.eye(4)[QUARTILE]
    prior = (received.likelihoods @ in_quartile).T.swapaxes(1, 2)
    log_prior = np.log(prior / prior.sum(axis=0)).astype(single, order="C")
    label = np.eye(4)[received.classes].T[:, None]
    chances = np.concatenate([np.exp(log_prior), label], axis=1).astype(single, order="C")

    # Counts are fitted less their margins' product, which would otherwise limit the step.
    shares = np.c_[np.tile(in_quartile.mean(axis=0)[:, None], COLUMNS), label.mean(axis=2)]
    wanted, is_known = np.zeros((2, 4, COLUMNS + 1, 4, COLUMNS + 1), single)
    for (i, j), table in tables.items():
        wanted[:, i, :, j] = table - PEOPLE * np.outer(shares[:, i], shares[:, j])
        wanted[:, j, :, i] = wanted[:, i, :, j].T
        is_known[:, i, :, j] = is_known[:, j, :, i] = 1
    for i, own in enumerate(shares.T):
        wanted[:, i, :, i] = PEOPLE * (np.diag(own) - np.outer(own, own))
    wanted, is_known = (each.reshape(shares.size, -1) for each in (wanted, is_known))
    # Misfit weighs more along axes on which people differ little, as those pin rows down.
    variances, axes = np.linalg.eigh(wanted)
    weights = (axes * ((np.abs(variances) + 5) / 40) ** -0.4) @ axes.T
    margins = shares.reshape(-1, 1).astype(single)
    rules = _RuleFit(received, in_quartile, prior)

    free, velocity = chances[:, :COLUMNS], np.zeros(log_prior.shape, single)
    for step in range(steps):
        heat, flat = 1 - step / steps, chances.reshape(-1, PEOPLE)
        means = flat.mean(axis=1, keepdims=True)
        centred = flat - means
        misfit = weights @ ((centred @ centred.T - wanted) * is_known) @ weights
        slope = (misfit * is_known) @ centred + 30 * (means - margins)
        slope = slope.reshape(chances.shape)[:, :COLUMNS] - (0.005 + 0.05 * heat) * log_prior
        rules.add_slope(free, slope)
        noise = (rng.random(free.shape, single) - 0.5) * (0.1 * heat)
        moved = _onto_simplex(free + 0.9 * velocity - 0.004 * slope + noise)
        velocity = moved - free
        free[:] = moved
    return np.asarray(free.argmax(axis=0).T)


class _RuleFit:
    """The expected count of each rule against its exact one. A condition is a rule's column."""

    def __init__(self, received: Received, in_quartile: Floats, prior: Floats) -> None:
        self._received = received
        self._rule, self._column = np.nonzero(~received.rules.all(axis=2))
        met = received.likelihoods[self._column] * received.rules[self._rule, self._column, None]
        self._met = (met @ in_quartile).transpose(2, 0, 1) / prior[:, self._column]
        self._of_rule = np.eye(len(received.rules))[:, self._rule]
        self._of_column = np.eye(COLUMNS)[:, self._column]

    def add_slope(self, chances: Floats, slope: Floats) -> None:
        groups = self._received.groups
        each = (self._met * chances[:, self._column]).sum(axis=0) + 1e-9
        whole = np.exp(self._of_rule @ np.log(each))
        misfit = (whole @ groups - self._received.rule_counts) @ groups.T
        slope += self._of_column @ (self._met * (misfit * whole)[self._rule] / each)


def _onto_simplex(points: Floats) -> Floats:
    """The nearest chances that add up to 1 along the first axis (Michelot's algorithm)."""
    excess = (points.sum(axis=0) - 1) / 4
    for _ in range(3):
        kept = points > excess
        excess = ((points * kept).sum(axis=0) - 1) / kept.sum(axis=0, dtype=np.float32)
    return np.asarray(np.maximum(points - excess, 0))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=1)
    parser.add_argument("--steps", type=int, default=10_000)
    given = parser.parse_args()
    results = []
    for seed in range(given.seeds):
        received, ranks = overheard(population(seed), seed)
        # Or the search would fail only because it misread what was received.
        assert fits(ranks, received)
        every_pair = tables_of(ranks, received.classes, combinations(range(COLUMNS + 1), 2))
        truth = QUARTILE[ranks]
        for name, tables in (("as received", received.tables), ("all pairs", every_pair)):
            found = searched(received, tables, given.steps, seed)
            # A row counts wherever in the table it turns up.
            nearest = (found[:, None] == truth).mean(axis=2).max(axis=0)
            results.append((name, seed, len(tables), (nearest == 1).mean(), nearest.mean()))
    names = ["exact tables", "seed", "tables", "rows rebuilt", "cells right in the nearest row"]
    print(pd.DataFrame(results, columns=names).round(3).to_string(index=False))


if __name__ == "__main__":
    main()
