"""Who is at risk and by how much, for a label of two classes."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass

from ppdm.common.basics.text import counted
from ppdm.common.model.metrics import CalibrationPoint, Interval, Report
from ppdm.common.model.results import Results
from ppdm.common.model.rules import risks_of, rules_of
from ppdm.common.model.scorecard import Card
from ppdm.common.model.tree import Tree
from ppdm.measures.utility.performance import wilson_interval
from ppdm.measures.utility.risk_scores import noisy_share_interval
from ppdm.report.formatting import listed, percent, shortened
from ppdm.report.judging import event_of, judged_models
from ppdm.report.scorecard import shown_columns
from ppdm.report.verdict import Answer, target_of

_WHO = "Who is at risk"
_USUAL_TOP = 0.1
_MAX_CONDITIONS = 3
_MIN_GROUP = 0.02
"""Of the training rows. The very highest rate is usually a small group's luck."""
_SHOWN_VARIANCE = 4


@dataclass(frozen=True)
class BandRow:
    """A band, and what flagging it with all the bands above it would find."""

    band: CalibrationPoint
    cases: int
    flagged: float
    found: float
    """The share of all cases: the ROC curve's true positive rate."""
    false_alarms: float
    """The share of all other people: its false positive rate."""
    flagged_rate: float
    flagged_rate_ci: Interval


def risk_points(report: Report, model: str) -> list[CalibrationPoint]:
    """The test rows on their true values, from the highest predicted risk."""
    metrics, variance = report.models[model], _SHOWN_VARIANCE * bool(report.privacy)
    if metrics.risk_bands is None:
        return list(reversed(metrics.on_original.calibration if metrics.on_original else ()))
    return [
        CalibrationPoint(
            people=band.people,
            predicted=band.predicted,
            observed=band.cases / band.people,
            observed_ci=noisy_share_interval(band.cases, band.people, variance),
        )
        for band in metrics.risk_bands.bands
    ]


def plotted_points(report: Report, model: str) -> Sequence[CalibrationPoint]:
    scores = report.models[model].on_original
    return scores.calibration if scores and scores.calibration else risk_points(report, model)


def band_rows(bands: Sequence[CalibrationPoint]) -> list[BandRow]:
    """Empty where the test rows lack a class, or all fall in one band."""
    own_cases = [round(band.people * band.observed) for band in bands]
    everyone, all_cases = sum(band.people for band in bands), sum(own_cases)
    if len(bands) < 2 or not 0 < all_cases < everyone:
        return []
    rows, people, cases, down, up = [], 0, 0, 0.0, 0.0
    for band, own in zip(bands, own_cases, strict=True):
        people, cases = people + band.people, cases + own
        # The bands' errors are independent, and their intervals include the noise.
        down = math.hypot(down, band.people * (band.observed - band.observed_ci[0]))
        up = math.hypot(up, band.people * (band.observed_ci[1] - band.observed))
        rows.append(
            BandRow(
                band=band,
                cases=own,
                flagged=people / everyone,
                found=cases / all_cases,
                false_alarms=(people - cases) / (everyone - all_cases),
                flagged_rate=cases / people,
                flagged_rate_ci=(max(cases - down, 0) / people, min((cases + up) / people, 1)),
            )
        )
    return rows


def risk_answers(results: Results) -> list[Answer]:
    """From the model that can be read whose AUC is most surely high. None if it may be chance."""
    readable = (m for name, m in judged_models(results.report).items() if name in results.models)
    model = max(readable, key=lambda m: (m.on_true_values, m.interval[0]), default=None)
    if not (model and model.beats_chance and (event := event_of(results, model.name))):
        return []
    read, target = results.models[model.name], target_of(results, model.name)
    if isinstance(read, Tree):
        who = _group(read, model.name, event, target)
    else:
        who = _points(read.cards[0], target)
    rows = band_rows(risk_points(results.report, model.name))
    return [answer for answer in (who, _how_much(model.name, target, rows)) if answer]


def _how_much(model: str, target: str, rows: Sequence[BandRow]) -> Answer | None:
    """Of the top groups whose rate is surely raised, the one nearest to a tenth of the people."""
    sure = [row for row in rows[:-1] if row.flagged_rate_ci[0] > rows[-1].flagged_rate]
    if not sure:
        return None
    top = min(sure, key=lambda row: abs(math.log(row.flagged / _USUAL_TOP)))
    detail = (
        f"Among the test people at highest risk by {model}, the rate of {target} is "
        f"{_whole(top.flagged_rate)} ({' to '.join(map(_whole, top.flagged_rate_ci))}). "
        f"Overall it is about {_whole(rows[-1].flagged_rate)}."
    )
    headline = (
        f"Flag the top {_whole(top.flagged)} and find about {_whole(top.found)} of the cases."
    )
    return Answer("By how much", "neutral", headline, (detail,))


def _points(card: Card, target: str) -> Answer | None:
    """The riskiest band of each of the columns that move the totals most."""
    columns = shown_columns(card)[:_MAX_CONDITIONS]
    if not columns:
        return None
    details = (
        f"{shortened(column.bands.name, 60)}: {shortened(band, 60)} ({points:+} points)."
        for column in columns
        for band, points in [max(column.rows, key=lambda row: row[1])]
    )
    names = listed(shortened(column.bands.column, 40) for column in columns)
    lead = f"In the scorecard, these bands raise the risk of {target} most."
    if any(column.bands.is_hidden for column in columns):
        lead += " Where a party does not share its units, only its own copy names them."
    return Answer(_WHO, "neutral", f"Most of all, it depends on {names}.", (lead, *details))


def _group(tree: Tree, model: str, event: str, target: str) -> Answer | None:
    """The group of a few conditions whose rate is most surely high."""
    everyone, usual = max(tree.nodes[0].people, 1), risks_of(tree, event)[0]
    least = max(_MIN_GROUP * everyone, 1)
    rules = rules_of(tree, with_inner_nodes=True, brief=True, min_people=least, event=event)
    groups = [g for g in rules if 0 < len(g.conditions) <= _MAX_CONDITIONS and g.confidence > usual]
    if not groups:
        return None
    group = max(groups, key=lambda g: wilson_interval(g.confidence * g.people, g.people)[0])
    details = (
        f"Those with {shortened(group.premise, 240)}.",
        f"They are {_whole(group.people / everyone)} of the training rows of {model} "
        f"({counted(group.people, 'person', 'people')}).",
    )
    headline = (
        f"In one group the risk of {target} is {_whole(group.confidence)}, "
        f"against {_whole(usual)} for everyone."
    )
    return Answer(_WHO, "neutral", headline, details)


def _whole(share: float) -> str:
    return f"{share:.0%}" if 0.02 <= share <= 0.98 else percent(share)
