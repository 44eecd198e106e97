"""A comparison as a terminal shows it."""

from rich.console import Console
from rich.table import Table
from rich.text import Text

from ppdm.common.basics.text import counted, printable
from ppdm.compare import verdict
from ppdm.compare.comparison import PAGE, Comparison, DatasetResults
from ppdm.report.formatting import percent

_MAX_ROWS = 10


def show_comparison(comparison: Comparison, console: Console) -> None:
    _say(console, verdict.design_of(comparison))
    for results in comparison.by_dataset:
        _show_dataset(comparison, results, console)
    for contest in comparison.contests:
        if contest.compared == "variant":
            _say(console, f"Over {contest.n} datasets", heading=True)
            _say(console, verdict.contest_verdict(contest))
    console.print()
    _say(
        console,
        f"The page is {comparison.out / PAGE}, and every figure is in results.csv beside it.",
    )


def _show_dataset(comparison: Comparison, results: DatasetResults, console: Console) -> None:
    data = results.dataset.sample.data
    rows = counted(data.rows, "row")
    _say(console, f"{results.dataset.name}: {rows}, predicting {data.label_name}", heading=True)
    table = Table(box=None, pad_edge=False)
    table.add_column("Method", overflow="fold")
    for heading in (verdict.metric_name(comparison.metric), "kept", "risk", "loss", ""):
        table.add_column(heading, justify="right", no_wrap=True)
    scored = [own for own in results.rankings if own.score is not None]
    for own in scored[:_MAX_ROWS]:
        shares = (own.score, results.kept(own), own.risk, own.means.get("information_loss"))
        is_over = (own.risk or 0) > comparison.grid.max_risk
        table.add_row(_text(console, own.variant.name), *map(percent, shares), "over" * is_over)
    console.print(table)
    if len(scored) > _MAX_ROWS:
        _say(console, f"The page has {len(scored) - _MAX_ROWS} more.")
    console.print()
    for note in verdict.notes_of(comparison, results):
        _say(console, f"Note: {note}")
    for warning in verdict.warnings_of(comparison, results):
        _say(console, f"Warning: {warning}")
    for answer in verdict.answers_of(comparison, results):
        _say(console, f"{answer.question}: {answer.headline}. {' '.join(answer.details)}")
    if results.recommendation:
        _say(console, "Recommended flags:", heading=True)
        # Never wrapped, so that it can be pasted.
        console.print(_text(console, f"  {results.recommendation.command_line}"), soft_wrap=True)


def _say(console: Console, words: str, *, heading: bool = False) -> None:
    if heading:
        console.print()
    style = "bold" if heading else None
    console.print(_text(console, words), style=style, soft_wrap=not console.is_terminal)


def _text(console: Console, words: str) -> Text:
    encoding = console.encoding
    return Text(printable(words).encode(encoding, "backslashreplace").decode(encoding))
