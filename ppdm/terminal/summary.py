"""A study's results and a party's preview, as a terminal shows them."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import replace

from rich.cells import cell_len
from rich.console import Console
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from ppdm.common.basics.text import counted, printable
from ppdm.common.model.metrics import Report, RiskScores
from ppdm.common.model.results import Results
from ppdm.common.model.rules import Rule
from ppdm.report import privacy_metrics
from ppdm.report.count_sheets import sheets_of
from ppdm.report.count_verdict import meaning_of
from ppdm.report.formatting import (
    count,
    decimal,
    decimal_range,
    listed,
    percent,
    percent_range,
    shortened,
)
from ppdm.report.judging import best_model, judged_models, model_alone
from ppdm.report.merged_risk import merged_risk
from ppdm.report.notes import all_notes
from ppdm.report.opening import opening_answers
from ppdm.report.outline import strongest
from ppdm.report.preview import Preview
from ppdm.report.preview_verdict import preview_verdict
from ppdm.report.privacy_metrics import ShownMetric
from ppdm.report.rulebook import on_noise, rulebook_of
from ppdm.report.unmatched import (
    matched_shares,
    matching_sentences,
    parties_with_sites,
    rates_sentence,
    studied_people,
)
from ppdm.report.verdict import Answer, target_of

_COLOURS = {"neutral": "bold", "good": "bold green", "caution": "bold yellow", "bad": "bold red"}
_WIDE_SLOPE = 2
_RULES_SHOWN = 3
_COLUMNS_WITH_CELLS = 6
_INDENT = "  "


def show_results(results: Results, console: Console, *, reader: str | None = None) -> None:
    report, screen = results.report, _Screen(console)
    people = studied_people(report)
    parties = counted(len(parties_with_sites(report)), "party", "parties")
    aim = f"predicting {target_of(results)}" if report.models else "counts only"
    screen.heading(f"Study {report.study}: {people}, {parties}, {aim}")
    screen.verdict(opening_answers(results, reader))
    _show_models(screen, report)
    _show_rules(screen, results)
    _show_counts(screen, report)
    _show_matching(screen, results)
    if not report.is_counts_only:
        _show_releases(screen, report, reader)
    screen.remarks("Note", all_notes(report))
    screen.remarks("Warning", list(dict.fromkeys(report.warnings)))


def show_preview(preview: Preview, console: Console, *, with_cells: bool = True) -> None:
    """The verdict comes last, next to the question that `submit` then asks."""
    metrics, screen = preview.metrics, _Screen(console)
    screen.heading(f"What would leave, for {counted(preview.rows, 'row')}")
    for term, meaning in preview.terms:
        screen.line(f"{term}: {meaning}")
    if not preview.columns and preview.label is None:
        screen.verdict(preview_verdict(preview))
        return
    _show_columns(screen, preview)
    if with_cells:
        _show_cells(screen, preview)
    measured = [
        *privacy_metrics.risk_metrics(metrics.risk),
        *privacy_metrics.shown_patterns(metrics),
        *privacy_metrics.loss_metrics(metrics),
    ]
    screen.table(
        ["Measure", "Value", "95% confidence"],
        [[each.name, percent(each.value), percent_range(each.interval)] for each in measured],
    )
    screen.reasons(measured)
    screen.verdict(preview_verdict(preview))
    screen.remarks("Note", preview.notes)


def _show_models(screen: _Screen, report: Report) -> None:
    models = [*judged_models(report).values(), *filter(None, [model_alone(report)])]
    baseline, rows = report.baseline or {}, []
    for model in models:
        scores, decisions = model.scores, model.decisions
        cells = {
            "Model": model.name if model.on_true_values else f"{model.name} (on sanitized rows)",
            "AUC": decimal(model.auc),
            "95% interval": decimal_range(model.interval),
            "Brier": scores.brier is not None and decimal(scores.brier),
            "Slope": _slope(scores),
            "Accuracy": decisions and percent(decisions.accuracy),
            "Unsanitized AUC": model.name in baseline and decimal(baseline[model.name].auc),
        }
        rows.append({heading: str(cell or "") for heading, cell in cells.items()})
    headings = [heading for heading in next(iter(rows), ()) if any(row[heading] for row in rows)]
    screen.table(headings, [[row[heading] for heading in headings] for row in rows])
    if report.alone:
        screen.line("alone is a model of the label holder's own true columns.")
    if guessed := [model.decisions.majority_rate for model in models if model.decisions]:
        screen.line(f"Always guessing the most common class is {percent(guessed[-1])} accurate.")
    for name, metrics in report.models.items():
        if metrics.reason and metrics.reason != report.audit.reason:
            screen.line(f"n/a for {name}: {metrics.reason}")


def _slope(scores: RiskScores) -> str:
    """Of calibration. There is no room for its interval, so a wide one is said in words."""
    low, high = scores.calibration_slope_ci or (0, 0)
    if scores.calibration_slope is None:
        return ""
    return "unclear" if high - low > _WIDE_SLOPE else decimal(scores.calibration_slope, 2)


def _show_rules(screen: _Screen, results: Results) -> None:
    best = best_model(results.report, results.trees)
    if (name := best.name if best else next(iter(results.trees), None)) is None:
        return
    book = rulebook_of(results, name)
    if rules := strongest(book.tree, book.rules, _RULES_SHOWN):
        screen.heading(f"The strongest rules of {name}")
        for rule in rules:
            screen.line(str(_brief(rule) if screen.is_terminal else rule))
        screen.line(" ".join([*book.legend, *on_noise(results.report)]))


def _brief(rule: Rule) -> Rule:
    """A condition can name very long categories."""
    return replace(rule, conditions=tuple(shortened(text, 200) for text in rule.conditions))


def _show_counts(screen: _Screen, report: Report) -> None:
    for sheet in sheets_of(report):
        screen.heading(sheet.title)
        screen.table(sheet.rows[0], sheet.rows[1:])
        screen.line(sheet.note)
    if report.privacy and report.privacy.rho and not report.privacy.whole_study:
        screen.remarks("Noisy counts", [meaning_of(report.privacy.epsilon)])


def _show_matching(screen: _Screen, results: Results) -> None:
    parties, shares = results.report.parties, matched_shares(results.report)
    if min(shares.values(), default=1) < 1:
        rows = [[name, count(parties[name].people), percent(own)] for name, own in shares.items()]
        screen.table(["Party", "People", "Matched"], rows)
    for sentence in matching_sentences(results.report):
        screen.line(sentence)
    if results.outcome_rates and not results.outcome_rates.differ:  # Or else a warning says it.
        screen.line(rates_sentence(results.outcome_rates))


def _show_releases(screen: _Screen, report: Report, reader: str | None) -> None:
    risks: list[tuple[str, list[ShownMetric], str]] = []
    patterns = []
    for name, metrics in report.parties.items():
        shown = f"{name} (you)" if name == reader else name
        if metrics.released_columns == 0:
            risks.append((shown, [], privacy_metrics.ceiling_status(metrics).words))
            continue
        risks.append(
            (
                shown,
                privacy_metrics.risk_metrics(metrics.risk),
                privacy_metrics.ceiling_status(metrics).words,
            )
        )
        loss = privacy_metrics.loss_metrics(metrics)[:1]
        patterns.append((shown, privacy_metrics.shown_patterns(metrics) + loss))
    merged = merged_risk(report)
    risks += [(row.name.lower(), list(row.metrics), row.standing) for row in merged.rows]
    patterns.append(("joined table", privacy_metrics.joined_patterns(report)))
    screen.table(
        ["Risk", "Linkage", "Interval", "Result"],
        [[name, *[*_values(some), "", ""][:2], words] for name, some, words in risks],
    )
    screen.reasons(metric for _, some, _ in risks for metric in some)
    screen.table(
        ["Sensitive columns", "Disclosure", "Result"],
        [
            [name, percent(each.risk.disclosure), privacy_metrics.disclosure_status(each).words]
            for name, each in report.parties.items()
            if each.risk.disclosure is not None
        ],
    )
    screen.table(
        ["Patterns", "Hiding failure", "Misses cost", "Artifactual", "Information loss"],
        [[name, *_values(some)] for name, some in patterns],
    )
    screen.reasons(metric for _, some in patterns for metric in some)
    if report.audit.reason and not judged_models(report):
        screen.line(privacy_metrics.audit_sentence(report))
    if partial := privacy_metrics.audited_columns(report):
        screen.line(partial)


def _show_columns(screen: _Screen, preview: Preview) -> None:
    headings = ["Column", "Read as", "Missing", "Changed", "Guessed exactly", "Interval"]
    rows = [
        [
            *(column.name, column.kind, count(column.missing), percent(column.change.changed)),
            *(percent(column.risk.guessed_exactly), percent(column.risk.interval)),
        ]
        for column in preview.columns
    ]
    screen.table(headings, rows)
    screen.table(
        ["Sensitive column", "Disclosure"],
        [[each.column, percent(each.disclosure)] for each in preview.sensitive_risks],
    )


def _show_cells(screen: _Screen, preview: Preview) -> None:
    disguised, rows = preview.is_disguised, []
    for column in preview.sensitive_first[:_COLUMNS_WITH_CELLS]:
        for position, (stage, cells) in enumerate(column.cells.stages(disguised).items()):
            texts = ["(missing)" if cell is None else cell for cell in cells]
            rows.append(["" if position else column.name, stage, *texts])
    screen.table(["Column", "", *(f"Row {row + 1}" for row in range(preview.rows_shown))], rows)
    if len(preview.columns) > _COLUMNS_WITH_CELLS:
        screen.line(f"These are {_COLUMNS_WITH_CELLS} of the {len(preview.columns):,} columns.")
    if disguised:
        screen.line(
            '"Undisguised" is what is sent, back in your units, as an attacker can work out.'
        )


def _values(some: Iterable[ShownMetric]) -> list[str]:
    return [percent(metric.value) for metric in some]


class _Screen:
    """Prints text as text, never as markup. Piped, no line is wrapped or cut."""

    def __init__(self, console: Console) -> None:
        self._console = console
        self.is_terminal = console.is_terminal
        self._started = False

    def heading(self, words: str, style: str = "bold") -> None:
        self._blank_line()
        self._print(self._safe(words), style)

    def line(self, words: str) -> None:
        if self.is_terminal:
            self._console.print(Padding.indent(Text(self._safe(words)), len(_INDENT)))
        else:
            self._print(_INDENT + self._safe(words))

    def verdict(self, answers: Sequence[Answer]) -> None:
        for answer in answers:
            self.heading(f"{answer.question}: {answer.headline}", _COLOURS[answer.tone])
            if answer.details:
                self.line(" ".join(answer.details))

    def remarks(self, kind: str, remarks: Sequence[str]) -> None:
        if remarks:
            self._blank_line()
        for remark in remarks:
            self._print(self._safe(f"{kind}: {remark}"))

    def reasons(self, some: Iterable[ShownMetric]) -> None:
        absent: dict[str, list[str]] = {}
        for metric in some:
            if metric.value is None:
                absent.setdefault(metric.reason, []).append(metric.name.lower())
        for reason, names in absent.items():
            self.line(f"n/a for {listed(dict.fromkeys(names))}: {reason}.")

    def table(self, headings: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
        if not rows:
            return
        self._blank_line()
        cells = [
            [*map(self._safe, row), *[""] * (len(headings) - len(row))] for row in (headings, *rows)
        ]
        widths = [max(map(cell_len, column)) for column in zip(*cells, strict=True)]
        if self.is_terminal and sum(widths) + 2 * len(widths) - 2 > self._console.width:
            self._folded_table(cells)
            return
        lines = [
            "  ".join(
                cell + " " * (width - cell_len(cell))
                for cell, width in zip(row, widths, strict=True)
            ).rstrip()
            for row in cells
        ]
        self._print(lines[0], "bold")
        self._print("\n".join(lines[1:]))

    def _folded_table(self, cells: Sequence[Sequence[str]]) -> None:
        table = Table(box=None, pad_edge=False)
        for heading in cells[0]:
            table.add_column(Text(heading), overflow="fold")
        for row in cells[1:]:
            table.add_row(*map(Text, row))
        self._console.print(table)

    def _blank_line(self) -> None:
        if self._started:
            self._console.print()
        self._started = True

    def _print(self, safe: str, style: str = "") -> None:
        self._console.print(Text(safe, style), soft_wrap=not self.is_terminal)

    def _safe(self, words: str) -> str:
        encoding = self._console.encoding
        return printable(words).encode(encoding, "backslashreplace").decode(encoding)
