"""In plain words: what a study's ratios, curves and tables say, and what counting exposed."""

import math

from ppdm.common.basics.text import counted
from ppdm.common.model.count_answers import PER_UNIT, Ratio
from ppdm.common.model.metrics import Report
from ppdm.report.forest import Forest, forests_of, interval_text, is_beyond_chance, ratio_text
from ppdm.report.formatting import listed, shortened
from ppdm.report.survival_plot import plots_of
from ppdm.report.verdict import Answer
from ppdm.secure.accounting import rho_of

_STRONGEST = 2


def count_answers(report: Report) -> list[Answer]:
    answers = [_on_ratios(forest) for forest in forests_of(report)]
    if report.is_counts_only:
        answers += _on_tables(report)
        answers.append(_exposed(report))
    return answers


def meaning_of(epsilon: float) -> str:
    """Pinsker's and Bretagnolle and Huber's inequalities bound a guess's advantage by rho."""
    rho = rho_of(epsilon)
    advantage = min(math.sqrt(rho / 2), math.sqrt(-math.expm1(-rho)))
    if (right := math.ceil(50 + 50 * advantage)) > 99:
        return f"At epsilon {epsilon:,.6g}, the noise is too slight to hide one person's values."
    return (
        f"At epsilon {epsilon:.3g}, someone who knows all about everyone else, and must guess from "
        f"the noisy counts which of two records is one person's, is right at most {right}% of the "
        "time, where a coin is right 50%."
    )


def _on_ratios(forest: Forest) -> Answer:
    ratios = [ratio for own in forest.covariates.values() for ratio in own]
    question = f"What goes with {'the hazard of ' * (forest.kind == 'hazard')}{forest.event}"
    if not any(ratio.ratio for ratio in ratios):
        headline = f"No {forest.kind} ratio can be shown."
        return Answer(question, "caution", headline, ("A warning says why.",))
    strongest: dict[tuple[str, str], Ratio] = {}
    for ratio in sorted(filter(is_beyond_chance, ratios), key=_evidence, reverse=True):
        strongest.setdefault((ratio.party, ratio.column), ratio)
    if not strongest:
        headline = f"No {forest.kind} ratio differs from 1 beyond chance."
        return Answer(question, "neutral", headline, (forest.on_noise,) * bool(forest.on_noise))
    named = list(strongest.values())[:_STRONGEST]
    details = [f"{_said(r, forest.kind)} (95% interval {interval_text(r)})." for r in named]
    details.append("Each is adjusted for the other columns. None shows a cause.")
    headline = f"Most clearly, {listed(shortened(ratio.column, 40) for ratio in named)}."
    return Answer(question, "neutral", headline, tuple(details))


def _said(ratio: Ratio, kind: str) -> str:
    column, level, reference = (
        shortened(t, 40) for t in (ratio.column, ratio.level, ratio.reference)
    )
    if level == PER_UNIT:
        unit = "day" if "day" in reference else "unit"
        return f"Each {unit} of {column} multiplies the {kind} by {ratio_text(ratio)}"
    return f"{column} '{level}' has {ratio_text(ratio)} times the {kind} of '{reference}'"


def _evidence(ratio: Ratio) -> float:
    """Standard errors from 1, which compares a ratio per unit with one between bands."""
    low, high = map(math.log, ratio.interval or (1, 1))
    return abs(low + high) / max(high - low, 1e-12)


def _on_tables(report: Report) -> list[Answer]:
    tables, plots = report.tables or (), plots_of(report)
    parts = ["Table 1"] * bool(report.description) + ["survival curves"] * bool(plots)
    parts += [counted(len(tables), "cross-table")] * bool(tables)
    details = [f"By {shortened(plot.column, 40)}: {plot.test}" for plot in plots[:3] if plot.test]
    if tables:
        cells = [cell for table in tables for row in table.counts for cell in row]
        pairs = (" by ".join(shortened(name, 40) for name in table.columns) for table in tables)
        details += [
            f"{listed(pairs, 3)}.",
            f"Hidden cells: {cells.count(None):,} of {len(cells):,}.",
        ]
    headline = listed(parts)
    headline = f"{headline[:1].upper()}{headline[1:]}."
    return [Answer("What was counted", "neutral", headline, tuple(details))] * bool(parts)


def _exposed(report: Report) -> Answer:
    if report.privacy:
        seen = meaning_of(report.privacy.epsilon)
        public = "Who is in the study, and any predictions, are outside that promise."
    else:
        seen = (
            f"The aggregator saw {counted(report.audit.exact_counts or 0, 'exact count')}, small "
            f"ones included, of the {report.rows.matched:,} that the budget allows."
        )
        public = "Every party sees the names of the bands, and the figures in this report."
    return Answer("What it exposed", "neutral", "No row was released.", (seen, public))
