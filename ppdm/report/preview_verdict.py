"""The verdict on one party's release, before it leaves."""

from collections.abc import Iterator

from ppdm.common.basics.text import counted
from ppdm.common.model.idle_limits import idle_limits
from ppdm.common.model.metrics import JointRisk, PartyMetrics
from ppdm.common.model.options import DEFAULT_MAX_RISK
from ppdm.report.formatting import listed, percent, shortened
from ppdm.report.preview import Preview
from ppdm.report.privacy_metrics import (
    Tone,
    ceiling_status,
    discloses_too_much,
    disclosure_limit,
    disclosure_status,
    is_measured,
)
from ppdm.report.verdict import Answer

_MAJORITY = 0.5
_GRAVITY: tuple[Tone, ...] = ("neutral", "good", "caution", "bad")


def preview_verdict(preview: Preview) -> list[Answer]:
    own = [_exposure(preview), _hiding(preview), _cost(preview.metrics)]
    if preview.joint_risk is None:
        return own
    merged = _merged(preview.joint_risk)
    return [*own, merged] if preview.columns or preview.sensitive_risks else [merged]


def _merged(joint: JointRisk) -> Answer:
    bound = joint.bound or 0.0
    is_over = bound > (joint.max_risk or 1)  # Only with the earlier copies of a repeated release.
    headline = (
        f"The joint bound is {percent(bound)}, {'over' if is_over else 'within'} the study's "
        f"ceiling of {percent(joint.max_risk)}."
    )
    meaning = (
        "An attacker who knows every party's true values can pick out at most that share of "
        "people. You can add noise with --set, or keep a chosen column back with --drop."
    )
    tone: Tone = "bad" if is_over else "caution" if bound > DEFAULT_MAX_RISK else "good"
    return Answer("What the merged table would expose", tone, headline, (meaning,))


def _exposure(preview: Preview) -> Answer:
    status, risk = ceiling_status(preview.metrics), preview.metrics.risk
    headline = f"The risk is {percent(risk.highest)}: {status.words}."
    details = []
    if risk.linkage is not None:
        at_most = "at most " if risk.linkage_basis == "bound" else ""
        details.append(
            "An attacker who holds your original table picks out the released row of "
            f"{at_most}{percent(risk.linkage)} of people."
        )
    within = {"class": risk.most_exposed_class, "category": risk.most_exposed_category}
    for kind, linkage in within.items():
        if linkage is not None:
            details.append(f"In the most exposed {kind} it is {percent(linkage)}.")
    if risk.interval is not None:
        details.append(f"{percent(risk.interval)} of the numbers are closely recovered.")
    if not is_measured(risk):
        headline = "No risk could be measured."
        details.append("That passes the ceiling, but does not show that the release is safe.")
    if discloses_too_much(preview.metrics):
        headline = f"A sensitive column is given away, and the risk is {percent(risk.highest)}."
    tone = status.tone
    if nearly_true := [f"'{shortened(name, 40)}'" for name in preview.nearly_true]:
        tone = max(tone, "caution", key=_GRAVITY.index)
        details.append(f"Rare values arrive nearly true in {listed(nearly_true, 3)}.")
    # Most cells of a rare flag are guessed blindly, so where disclosure is measured it says more.
    unmeasured = (column for column in preview.columns if column.risk.disclosure is None)
    guessed = {column.name: column.risk.guessed_exactly or 0.0 for column in unmeasured}
    if (worst := _highest(guessed)) is not None and guessed[worst] > _MAJORITY:
        details.append(
            f"{percent(guessed[worst])} of the cells of '{shortened(worst, 40)}' are guessed "
            "exactly, which the ceiling does not bound."
        )
    return Answer("What it would expose", tone, headline, tuple(details))


def _hiding(preview: Preview) -> Answer:
    question, metrics = "What it would hide", preview.metrics
    if metrics.sensitive_patterns is None and metrics.risk.disclosure is None:
        advice = "Name a column in --sensitive to protect it."
        is_idle = bool(idle_limits(metrics, preview.max_hiding_failure))
        headline = f"No column is marked sensitive{', so no limit protects one' * is_idle}."
        return Answer(question, "caution" if is_idle else "neutral", headline, (advice,))
    on_patterns = _on_patterns(preview)
    if metrics.risk.disclosure is None:
        return Answer(question, *on_patterns)
    status, (tone, headline, details) = disclosure_status(metrics), on_patterns
    return Answer(
        question,
        max(status.tone, tone, key=_GRAVITY.index),
        f"Disclosure is {percent(metrics.risk.disclosure)}: {status.words}.",
        (*_on_disclosure(preview), headline, *details),
    )


def _on_disclosure(preview: Preview) -> Iterator[str]:
    """The most exposed column, and every other that is over the limit."""
    limit = disclosure_limit(preview.metrics)
    ranked = sorted(preview.sensitive_risks, key=lambda risk: -(risk.disclosure or 0.0))
    for risk in ranked[:1] + [risk for risk in ranked[1:] if (risk.disclosure or 0.0) > limit]:
        name = f"'{shortened(risk.column, 40)}'"
        if risk.column == preview.label:
            yield f"{name} is the label, and leaves as it is."
            continue
        yield (
            f"A classifier gets {percent(risk.disclosure)} of the way from a blind guess to "
            f"naming just those who hold a value of {name}."
        )
        if (risk.disclosure_by_label or 0.0) > limit:
            yield f"The label alone gives it away ({percent(risk.disclosure_by_label)})."


def _on_patterns(preview: Preview) -> tuple[Tone, str, tuple[str, ...]]:
    metrics, limit = preview.metrics, preview.max_hiding_failure
    if (failure := metrics.hiding_failure) is None or not metrics.sensitive_patterns:
        return "neutral", "No pattern here touches a sensitive column.", ()
    headline = f"{percent(failure)} of the sensitive patterns can still be found."
    found = f"The original has {counted(metrics.sensitive_patterns, 'such pattern')}."
    if limit is None:
        return "caution" if failure else "good", headline, (found,)
    met = f"Your limit of {percent(limit)} on that is {'met' if failure <= limit else 'not met'}."
    return "good" if failure <= limit else "bad", headline, (found, met)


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
