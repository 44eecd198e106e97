"""In plain words: what a study's odds ratios and tables say, and what counting exposed."""

import math

from ppdm.common.basics.text import counted
from ppdm.common.model.count_answers import OddsRatio
from ppdm.common.model.metrics import Report
from ppdm.report.forest import interval_text, is_beyond_chance, ratio_text
from ppdm.report.formatting import listed, shortened
from ppdm.report.verdict import Answer

_STRONGEST = 2


def count_answers(report: Report) -> list[Answer]:
    answers = [_on_odds(report)] if report.odds_model else []
    if report.is_counts_only:
        answers += [_on_tables(report)] if report.tables else []
        answers.append(_exposed(report))
    return answers


def _on_odds(report: Report) -> Answer:
    assert report.odds_model is not None
    ratios = report.odds_ratios or ()
    question = (
        f"What goes with {shortened(report.label, 40)} = {shortened(report.odds_model.outcome, 40)}"
    )
    if not any(ratio.odds_ratio for ratio in ratios):
        return Answer(question, "caution", "No odds ratio can be shown.", ("A warning says why.",))
    strongest: dict[tuple[str, str], OddsRatio] = {}
    for ratio in sorted(filter(is_beyond_chance, ratios), key=_surest_effect, reverse=True):
        strongest.setdefault((ratio.party, ratio.column), ratio)
    if not strongest:
        return Answer(question, "neutral", "No band's odds differ beyond chance.")
    named = list(strongest.values())[:_STRONGEST]
    details = [
        f"{shortened(ratio.column, 40)} '{shortened(ratio.level, 40)}' has "
        f"{ratio_text(ratio.odds_ratio)} times the odds of '{shortened(ratio.reference, 40)}' "
        f"(95% interval {interval_text(ratio)})."
        for ratio in named
    ]
    details.append("Each is adjusted for the other columns. None shows a cause.")
    headline = f"Most of all, {listed(shortened(ratio.column, 40) for ratio in named)}."
    return Answer(question, "neutral", headline, tuple(details))


def _surest_effect(ratio: OddsRatio) -> float:
    """How far from 1 the nearer end of its interval is."""
    return min(abs(math.log(end)) for end in ratio.odds_ratio_ci or (1,))


def _on_tables(report: Report) -> Answer:
    tables = report.tables or ()
    cells = [cell for table in tables for row in table.counts for cell in row]
    pairs = (" by ".join(shortened(name, 40) for name in table.columns) for table in tables)
    return Answer(
        "What was counted",
        "neutral",
        f"{counted(len(tables), 'cross-table')}.",
        (f"{listed(pairs, 3)}.", f"Hidden cells: {cells.count(None):,} of {len(cells):,}."),
    )


def _exposed(report: Report) -> Answer:
    details = (
        f"The aggregator saw {counted(report.audit.exact_counts or 0, 'exact count')}, small ones "
        f"included, of the {report.rows.matched:,} that the budget allows.",
        "Every party sees the names of the bands, and the figures in this report.",
    )
    return Answer("What it exposed", "neutral", "No row was released.", details)
