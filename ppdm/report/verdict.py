"""The one verdict on a study's models. It is about the best of them, and goes by AUC."""

from collections.abc import Iterator
from dataclasses import dataclass

from ppdm.common.model.metrics import Report
from ppdm.common.model.results import Results
from ppdm.report.formatting import decimal, listed, percent, sentence, shortened
from ppdm.report.judging import COMBINED, Judged, best_model, event_of, judged_models
from ppdm.report.privacy_metrics import Tone, audit_sentence
from ppdm.report.worth import Gain, gain_of

_LEARNED = "What was learned"

# Where the wording turns. docs/report.md states these.
_SLIGHT_AUC, _WEAK_AUC = 0.6, 0.7
_WIDE_INTERVAL = 0.2
_SLIGHT_GAIN = 0.01
_FAIR_SLOPES = (0.8, 1.25)
_MANY_FALSE = 0.2


@dataclass(frozen=True)
class Answer:
    question: str
    tone: Tone
    headline: str
    details: tuple[str, ...] = ()


def verdict_of(results: Results, reader: str | None = None) -> Answer:
    report = results.report
    if (best := best_model(report)) is None:
        return Answer(_LEARNED, "caution", "No model was tested.", (_why_untested(report),))
    target, gain = target_of(results, best.name), gain_of(report)
    details = [_on_the_best(report, best, target)]
    question, (tone, headline) = _LEARNED, _on_prediction(report, best, target)
    if gain and (best.beats_chance or gain.high < 0):
        question, (tone, headline) = "Was it worth it", _on_worth(gain)
        own = "your" if reader else "the label holder's"
        details.append(
            f"Against a model of {own} own true columns, {gain.model.name} scores "
            f"{_signed(gain.model.auc - gain.alone.auc)} ({_signed(gain.low)} to "
            f"{_signed(gain.high)})."
            + " The verdict is of that model, as its gain is measured more surely."
            * (gain.model.name != best.name)
        )
    return Answer(question, tone, headline, (*details, *_cautions(report, best)))


def target_of(results: Results, model: str = "") -> str:
    """The label, and its event where it has two classes."""
    label, event = shortened(results.report.label, 40), event_of(results, model)
    return label if event is None else f"{label} = {shortened(event, 30)}"


def _why_untested(report: Report) -> str:
    if earlier := report.settings.get("model_from"):  # Only in what releases 1 and 2 stored.
        return f"The models of the study '{earlier}' were applied. Its report has their scores."
    reasons = (sentence(each.reason) for each in report.models.values() if each.reason)
    lack = "The test rows hold only one class." if report.rows.test else "There are no test rows."
    return next(reasons, lack)


def _on_the_best(report: Report, best: Judged, target: str) -> str:
    named = f"The {'best ' * (len(judged_models(report)) > 1)}model is {best.name}"
    score = f"{_shown(best.auc)} (95% interval {' to '.join(map(_shown, best.interval))})"
    if best.name == COMBINED:
        named += ": the label holder's own model, with the others' scorecard points added"
        score = f"estimated at {score}"
    measure = f"mean AUC over the classes of {target}"
    if len(report.classes) == 2:
        measure = f"AUC for {target}"
    values = "true" if best.on_true_values else "sanitized"
    return (
        f"{named}. Its {measure} is {score}, on the {values} values of people kept out of "
        "training. An AUC of 0.5 is chance, and 1 is perfect."
    )


def _on_prediction(report: Report, best: Judged, target: str) -> tuple[Tone, str]:
    (low, high), score = best.interval, f"AUC {_shown(best.auc)}"
    if not best.beats_chance:
        if all(model.interval[1] < _SLIGHT_AUC for model in judged_models(report).values()):
            return "bad", f"No model tells much about {target}: {score}."
        return "caution", f"The test is too uncertain to tell whether {target} can be predicted."
    if not best.on_true_values:
        return "caution", f"It predicts {target} on sanitized rows: {score}."
    if high - low > _WIDE_INTERVAL:
        return "caution", f"It predicts {target}, but how well is uncertain: {score}."
    if best.auc < _WEAK_AUC:
        return "caution", f"It predicts {target}, but weakly: {score}."
    return "good", f"It predicts {target}: {score}."


def _on_worth(gain: Gain) -> tuple[Tone, str]:
    scores = f"AUC {_shown(gain.model.auc)} together, {_shown(gain.alone.auc)} alone."
    if gain.high < 0:
        return "bad", f"No: {scores}"
    if gain.high < _SLIGHT_GAIN or (
        gain.low > 0 and gain.model.auc < gain.alone.auc + _SLIGHT_GAIN
    ):
        return "caution", f"Hardly: {scores}"
    if gain.low > 0 and gain.model.beats_chance:
        return "good", f"Yes: {scores}"
    return "caution", f"Not clearly: {scores}"


def _shown(auc: float) -> str:
    """Rounding makes no model look perfect."""
    return decimal(auc, 3 if 0.995 <= auc < 1 else 2)


def _signed(difference: float) -> str:
    return f"{round(difference, 3) + 0.0:+.3f}"


def _cautions(report: Report, best: Judged) -> Iterator[str]:
    metrics, (low, high) = report.models.get(best.name), best.scores.calibration_slope_ci or (1, 1)
    if report.audit.reason and not report.is_counts_only:
        yield audit_sentence(report)
    untested = [name for name, model in judged_models(report).items() if not model.on_true_values]
    if best.on_true_values and untested:
        yield f"Not ranked, for want of a score on true values: {listed(untested)}."
    if metrics is None or not best.beats_chance:
        return
    if high < _FAIR_SLOPES[0] or low > _FAIR_SLOPES[1]:
        fault = "too extreme" if high < 1 else "too close to the average"
        yield f"The risks of {best.name} are {fault}, so go by their order."
    if metrics.corrected_rules is None and (metrics.artifactual_patterns or 0.0) > _MANY_FALSE:
        yield f"{percent(metrics.artifactual_patterns)} of its rules fail on the true data."
    if len(report.classes) > 2 and (scores := best.decisions):
        missed = [
            n for n, each in scores.per_class.items() if each.rows and (each.recall or 0) < 0.5
        ]
        if missed:
            yield f"It misses most people of {listed((repr(shortened(n, 30)) for n in missed), 4)}."
