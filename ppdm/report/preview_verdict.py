"""The verdict on one party's release, before it leaves."""

from ppdm.common.basics.text import counted
from ppdm.common.model.metrics import PartyMetrics
from ppdm.report.formatting import percent, shortened
from ppdm.report.preview import Preview
from ppdm.report.privacy_metrics import Tone, ceiling_status, is_measured
from ppdm.report.verdict import Answer

_MAJORITY = 0.5
_CLEAR_GAIN = 0.05


def preview_verdict(preview: Preview) -> list[Answer]:
    return [_exposure(preview), _hiding(preview), _cost(preview.metrics)]


def _exposure(preview: Preview) -> Answer:
    status, risk = ceiling_status(preview.metrics), preview.metrics.risk
    headline = f"The risk is {percent(risk.highest)}: {status.words}."
    details = []
    if risk.linkage is not None:
        details.append(
            "An attacker who holds your original table picks out the released row of "
            f"{percent(risk.linkage)} of people."
        )
    if risk.interval is not None:
        details.append(f"{percent(risk.interval)} of the numbers are closely recovered.")
    if not is_measured(risk):
        headline = "No risk could be measured."
        details.append("That passes the ceiling, but does not show that the release is safe.")
    guessed = {column.name: column.risk.guessed_exactly or 0.0 for column in preview.columns}
    if (worst := _highest(guessed)) is not None and guessed[worst] > _MAJORITY:
        details.append(
            f"{percent(guessed[worst])} of the cells of '{shortened(worst, 40)}' are guessed "
            "exactly, which the ceiling does not bound."
        )
    return Answer("What it would expose", status.tone, headline, tuple(details))


def _hiding(preview: Preview) -> Answer:
    question, metrics, limit = "What it would hide", preview.metrics, preview.max_hiding_failure
    if metrics.sensitive_patterns is None:
        advice = "Name a column in --sensitive to see how much of it still shows."
        return Answer(question, "neutral", "No column is marked sensitive.", (advice,))
    tone: Tone = "neutral"
    headline, details = "No pattern here touches a sensitive column.", []
    if (failure := metrics.hiding_failure) is not None:
        headline = f"{percent(failure)} of the sensitive patterns can still be found."
        details.append(f"The original has {counted(metrics.sensitive_patterns, 'such pattern')}.")
        if limit is None:
            tone = "caution" if failure else "good"
        else:
            tone, met = ("good", "met") if failure <= limit else ("bad", "not met")
            details.append(f"Your limit of {percent(limit)} is {met}.")
    gains = {column.name: column.risk.inference or 0.0 for column in preview.columns}
    if (worst := _highest(gains)) is not None and gains[worst] >= _CLEAR_GAIN:
        tone = "bad" if tone == "bad" else "caution"
        if not failure:
            headline = "No sensitive pattern shows, but a sensitive column can be partly inferred."
        details.append(
            f"A classifier infers '{shortened(worst, 40)}' {gains[worst] * 100:.0f} points more "
            "accurately than a blind guess."
        )
    return Answer(question, tone, headline, tuple(details))


def _cost(metrics: PartyMetrics) -> Answer:
    missed, loss = metrics.misses_cost, metrics.information_loss
    patterns = "other patterns" if metrics.sensitive_patterns else "patterns"
    headline = f"There are no {patterns} here to lose."
    if missed is not None:
        headline = f"{percent(1 - missed)} of the {patterns} survive."
    details = [] if loss is None else [f"Information loss is {percent(loss)}."]
    if metrics.artifactual_patterns is not None:
        made_up = percent(metrics.artifactual_patterns)
        details.append(f"{made_up} of the release's patterns are not in the original.")
    tone: Tone = "caution" if (missed or 0.0) > _MAJORITY else "neutral"
    return Answer("What it would cost", tone, headline, tuple(details))


def _highest(by_column: dict[str, float]) -> str | None:
    return max(by_column, key=by_column.__getitem__, default=None)
