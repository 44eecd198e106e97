"""Who is at risk and by how much, for a label of two classes."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from ppdm.common.basics.text import counted
from ppdm.common.model.metrics import Interval, RiskBands
from ppdm.common.model.results import Results
from ppdm.common.model.rules import rules_of
from ppdm.common.model.tree import Tree
from ppdm.measures.utility.performance import wilson_interval
from ppdm.report.formatting import percent, percent_range, shortened
from ppdm.report.judging import Judged, best_tree, is_balanced
from ppdm.report.verdict import Answer

_WHO = "Who is at risk"
_HOW_MUCH = "By how much"
_USUAL_TOP = 0.1
_MAX_CONDITIONS = 3
_MIN_GROUP = 0.02
"""Of the training rows. The very highest rate is usually a small group's luck."""


@dataclass(frozen=True)
class BandRow:
    """A band, and what flagging it with all the bands above it would find."""

    people: int
    cases: int
    predicted: float
    observed: float
    observed_ci: Interval
    flagged: float
    found: float
    """The share of all cases: the ROC curve's true positive rate."""
    false_alarms: float
    """The share of all other people: its false positive rate."""
    flagged_rate: float
    flagged_rate_ci: Interval


def band_rows(ranked: RiskBands) -> list[BandRow]:
    """Empty where the test rows lack a class, or all fall in one band."""
    everyone = sum(band.people for band in ranked.bands)
    all_cases = sum(band.cases for band in ranked.bands)
    if len(ranked.bands) < 2 or not 0 < all_cases < everyone:
        return []
    rows, people, cases = [], 0, 0
    for band in ranked.bands:
        people, cases = people + band.people, cases + band.cases
        rows.append(
            BandRow(
                people=band.people,
                cases=band.cases,
                predicted=band.predicted,
                observed=band.cases / band.people,
                observed_ci=wilson_interval(band.cases, band.people),
                flagged=people / everyone,
                found=cases / all_cases,
                false_alarms=(people - cases) / (everyone - all_cases),
                flagged_rate=cases / people,
                flagged_rate_ci=wilson_interval(cases, people),
            )
        )
    return rows


def risk_answers(results: Results) -> list[Answer]:
    model = best_tree(results)
    ranked = model.metrics.risk_bands if model else None
    if model is None or ranked is None:
        return []
    tree, rows = results.trees[model.name], band_rows(ranked)
    outcome = f"{shortened(results.report.label, 30)} = {shortened(ranked.outcome, 30)}"
    if not rows or not model.ranks_above_chance or ranked.outcome not in tree.classes:
        why = f"On the test rows, {model.name} ranks the risk of {outcome} no better than chance."
        return [Answer(_WHO, "caution", "No group stands out for sure.", (why,))]
    code, overall = tree.classes.index(ranked.outcome), rows[-1].flagged_rate
    who = _who(tree, code, outcome, overall, is_balanced(results.report))
    return [*([who] if who else []), _how_much(model, outcome, rows)]


def _how_much(model: Judged, outcome: str, rows: Sequence[BandRow]) -> Answer:
    top = min(rows[:-1], key=lambda row: max(row.flagged / _USUAL_TOP, _USUAL_TOP / row.flagged))
    overall = rows[-1].flagged_rate
    details = (
        f"Their rate of {outcome} is {percent(top.flagged_rate)} "
        f"({percent_range(top.flagged_rate_ci)}), "
        f"{top.flagged_rate / overall:.1f} times everyone's {percent(overall)}.",
        f"This is {model.name} on the true values of {counted(model.scores.rows, 'test row')}.",
    )
    headline = f"Flag the top {_whole(top.flagged)} and find {_whole(top.found)} of the cases."
    is_sure = top.flagged_rate_ci[0] > overall
    return Answer(_HOW_MUCH, "good" if is_sure else "caution", headline, details)


def _who(tree: Tree, code: int, outcome: str, overall: float, is_weighted: bool) -> Answer | None:
    """The group of a few conditions whose rate is most surely high."""
    root, rates = tree.nodes[0], tree.node_probabilities()[:, code]
    if is_weighted:  # Each class was given the same total weight, which this undoes.
        rates = rates * overall / (rates * overall + (1 - rates) * (1 - overall))
    least = max(_MIN_GROUP * root.people, 1)
    groups = [
        group
        for group in rules_of(tree, with_inner_nodes=True, brief=True, min_people=least)
        if 0 < len(group.conditions) <= _MAX_CONDITIONS and rates[group.leaf] > rates[0]
    ]
    if not groups:
        return None
    group = max(groups, key=lambda g: wilson_interval(rates[g.leaf] * g.people, g.people)[0])
    details = (
        f"Those with {shortened(group.premise, 240)}.",
        f"They are {_whole(group.people / max(root.people, 1))} of the training rows "
        f"({counted(group.people, 'person', 'people')}).",
    )
    headline = (
        f"In one group the risk of {outcome} is {_whole(rates[group.leaf])}, "
        f"against {_whole(rates[0])} for everyone."
    )
    return Answer(_WHO, "neutral", headline, details)


def _whole(share: float) -> str:
    return f"{share:.0%}" if 0.02 <= share <= 0.98 else percent(share)
