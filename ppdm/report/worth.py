"""Was it worth it: a label holder's gain over its own columns, and what each party contributes."""

from __future__ import annotations

import math
from collections import Counter
from dataclasses import dataclass

import numpy as np

from ppdm.common.basics import limits
from ppdm.common.model.metrics import Performance, Report
from ppdm.common.model.results import Results
from ppdm.common.model.tree import Tree
from ppdm.report.formatting import decimal, listed, percent, points
from ppdm.report.judging import Z_95, best_model, best_tree, judged_models
from ppdm.report.privacy_metrics import Tone
from ppdm.report.verdict import Answer

_QUESTION = "Was it worth it"


@dataclass(frozen=True)
class Gain:
    """The best model on everyone's columns against the best on the reader's own."""

    by_auc: bool
    together: float
    alone: float
    margin: float
    """Of 95% confidence. The reader has no joint prediction for a test row, so the two scores are
    taken as independent. Models that err on the same people make that cautious."""

    @property
    def difference(self) -> float:
        return self.together - self.alone


def gain_of(report: Report) -> Gain | None:
    """By AUC for two classes, where accuracy misses a better ranking, and otherwise by accuracy."""
    own = [scores for scores in (report.alone or {}).values() if isinstance(scores, Performance)]
    sides = [model.scores for model in judged_models(report)], own
    if not all(sides):
        return None
    by_auc = len(report.classes) == 2 and all(s.auc is not None for side in sides for s in side)
    together, alone = (max(map(_auc if by_auc else _accuracy, side)) for side in sides)
    return Gain(by_auc, together[0], alone[0], Z_95 * math.sqrt(together[1] + alone[1]))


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


def worth_answer(results: Results) -> Answer | None:
    report, gain = results.report, gain_of(results.report)
    model = best_tree(results)
    shares = contributions(results.trees[model.name]) if model else {}
    details = []
    if model and shares and len(report.parties) > 1:
        shares |= {party: 0.0 for party in report.parties if party not in shares}
        parts = listed((f"{party} {share:.0%}" for party, share in shares.items()), 5)
        details.append(f"Each party's share of what {model.name} learned: {parts}.")
    if gain is not None and len(report.parties) > 1:
        return Answer(_QUESTION, *_headline(gain), (*_on_gain(gain, report), *details))
    best = best_model(report)
    if not details or best is None:
        return None
    used = [party for party, share in shares.items() if share]
    if not (best.beats_majority or best.ranks_above_chance):
        headline = "The joined columns show no clear signal."
    elif len(used) == 1:
        headline = f"The tree needs only the columns of {used[0]}."
    else:
        headline = f"The tree draws on {len(used)} of {len(report.parties)} parties."
    details.append("A label holder's copy gives the gain over its own columns.")
    return Answer(_QUESTION, "neutral", headline, tuple(details))


def _headline(gain: Gain) -> tuple[Tone, str]:
    show = _shown_auc if gain.by_auc else percent
    measure = "AUC" if gain.by_auc else "accuracy"
    scores = f"{measure} {show(gain.together)} together, {show(gain.alone)} alone."
    if gain.difference > gain.margin:
        return "good", f"Yes: {scores}"
    if gain.difference < -gain.margin:
        return "bad", f"No: {scores}"
    return "caution", f"Not clearly: {scores}"


def _on_gain(gain: Gain, report: Report) -> list[str]:
    if gain.by_auc:
        size, margin = f"{gain.difference:+.3f}", decimal(gain.margin)
    else:
        size, margin = points(gain.difference), points(gain.margin).removeprefix("+")
    verdict = "beyond chance" if abs(gain.difference) > gain.margin else "within chance"
    lines = [f"The gain over your own true columns is {size}, which is {verdict} (±{margin})."]
    if gain.by_auc:
        lines[0] += " An AUC of 0.5 is a coin's, and 1 is perfect."
    if report.rows.train > limits.ALONE_ROWS:
        lines.append(f"Your own models learned from {limits.ALONE_ROWS:,} of the training rows.")
    return lines


def _shown_auc(auc: float) -> str:
    return decimal(auc, 2)


def _accuracy(scores: Performance) -> tuple[float, float]:
    """The score and its variance. The interval is Wilson's, which does not vanish at 100%."""
    low, high = scores.accuracy_ci
    return scores.accuracy, ((high - low) / (2 * Z_95)) ** 2


def _auc(scores: Performance) -> tuple[float, float]:
    """The score and its variance, by Hanley and McNeil's formula, with the rarer class as cases."""
    auc = scores.auc or 0.0
    cases, others = sorted(max(each.rows, 1) for each in scores.per_class.values())[:2]
    among_cases, among_others = auc / (2 - auc) - auc**2, 2 * auc**2 / (1 + auc) - auc**2
    variance = auc * (1 - auc) + (cases - 1) * among_cases + (others - 1) * among_others
    return auc, max(variance / (cases * others), 0.0)
