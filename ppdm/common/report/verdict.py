"""The verdict in plain words: what was learned, how far to trust it, and what it exposed."""

from collections.abc import Iterator
from dataclasses import dataclass

from ppdm.common.options import DEFAULT_MAX_RISK
from ppdm.common.report.figures import PartyFigures, PatternFigures, Report
from ppdm.common.report.formats import (
    counted,
    decimal,
    listed,
    percent,
    percent_range,
    shortened,
)
from ppdm.common.report.judging import Judged, best_model, borrowed_from, is_balanced
from ppdm.common.report.readings import Tone, audit_sentence, is_measured, standing

_LEARNED = "What was learned"
_TRUST = "How far to trust it"
_EXPOSED = "What it exposed"

# Where the wording turns to a caution. docs/report.md states these.
_WIDE_INTERVAL = 0.2
_MANY_FALSE = 0.2
_COSTLY = 0.9
_MOST = 0.5


@dataclass(frozen=True)
class Answer:
    question: str
    tone: Tone
    headline: str
    details: tuple[str, ...] = ()


def verdict_of(report: Report, reader: str | None = None) -> list[Answer]:
    best = best_model(report)
    answers = _unscored(report) if best is None else [_learned(report, best), _trust(report, best)]
    return [*answers, _exposed(report, reader)]


def _unscored(report: Report) -> list[Answer]:
    earlier = borrowed_from(report)
    if earlier is None:
        why = "The study has no test rows." if report.rows.test == 0 else "None was scored."
        return [
            Answer(_LEARNED, "caution", "No model was tested.", (why,)),
            Answer(_TRUST, "caution", "Nothing here shows that a model works."),
        ]
    people = counted(report.rows.matched, "person", "people")
    applied = f"The models of the study '{earlier}' were applied to {people}."
    look_back = (
        f"The report of '{earlier}' gives the models' accuracy. It holds here only so far as "
        "these people resemble that study's."
    )
    return [
        Answer(_LEARNED, "neutral", "Nothing was trained.", (applied,)),
        Answer(_TRUST, "neutral", "This study has no scores of its own.", (look_back,)),
    ]


def _learned(report: Report, best: Judged) -> Answer:
    scores = best.scores
    tone, headline = _learned_headline(report, best)
    subject = f"The best model, {best.name}," if len(report.models) > 1 else best.name
    details = [
        f"{subject} gets '{shortened(report.label)}' right for {percent(scores.accuracy)} of the "
        f"test rows. Always guessing the most common class gets {percent(scores.majority_rate)}.",
        *_on_weak_classes(report, best),
    ]
    leading = [f"{shortened(f.column, 40)} ({f.party})" for f in report.features if f.selected]
    ranked = any(feature.score is not None for feature in report.features)
    if tone == "good" and ranked and leading:
        details.append(f"Most closely tied to it: {listed(leading[:3])}.")
    return Answer(_LEARNED, tone, headline, tuple(details))


def _learned_headline(report: Report, best: Judged) -> tuple[Tone, str]:
    scores, weakest = best.scores, best.weakest_class
    if len(best.classes) == 1:
        return "caution", "The test rows hold only one class, so they show nothing."
    if best.beats_majority:
        if weakest and (weakest[1].recall or 0.0) < _MOST:
            return "caution", "The model beats guessing, but not for every class."
        return "good", "The model clearly beats guessing."
    if (best.is_lopsided or is_balanced(report)) and best.ranks_above_chance:
        return "caution", "The model ranks people better than chance, but is no more accurate."
    if scores.accuracy > scores.majority_rate:
        return "caution", "The model may be no better than guessing."
    return "bad", "The model is no better than guessing the most common class."


def _on_weak_classes(report: Report, best: Judged) -> Iterator[str]:
    if best.is_lopsided:
        yield "The other outcomes are rare, so accuracy says little."
    if (best.is_lopsided or is_balanced(report)) and best.scores.auc is not None:
        yield f"Its AUC is {decimal(best.scores.auc, 2)}, where 0.5 is chance and 1 is perfect."
    if len(best.classes) < 2 or best.weakest_class is None:
        return
    name, weakest = best.weakest_class
    misses_most = (weakest.recall or 0.0) < _MOST
    if best.is_lopsided and not misses_most:
        name, weakest = list(best.classes.items())[-1]
    if misses_most or best.is_lopsided:
        found = f"It finds {percent(weakest.recall or 0.0)} of the "
        found += f"{counted(weakest.rows, 'test row')} of class '{shortened(name)}'"
        if weakest.precision is not None and weakest.recall:
            found += f", and is right {percent(weakest.precision)} of the times that it names it"
        yield f"{found}."
    if best.is_lopsided and misses_most and not is_balanced(report):
        yield 'A study with class_weight = "balanced" would look harder for them.'


def _trust(report: Report, best: Judged) -> Answer:
    scores, false_rules = best.scores, best.figures.artifactual_patterns
    values = "true" if best.on_true_values else "sanitized"
    details = [
        f"On the {values} values of {counted(scores.rows, 'row')} kept out of training, accuracy "
        f"is {percent_range(scores.accuracy_ci)} with 95% confidence."
    ]
    if best.baseline:
        details.append(f"With nothing sanitized, the same model gets {_baseline_score(best)}.")
    if false_rules:
        details.append(f"{percent(false_rules)} of its rules do not hold in the original data.")
    elif false_rules is not None:
        details.append("No rule of it was found false in the original data.")
    if report.audit.reason or report.audit.sampled:
        details.append(audit_sentence(report))
    return Answer(_TRUST, *_trust_headline(best), tuple(details))


def _baseline_score(best: Judged) -> str:
    assert best.baseline is not None
    accuracy = percent(best.baseline.accuracy)
    if best.is_lopsided and best.baseline.auc is not None:
        return f"{accuracy}, with an AUC of {decimal(best.baseline.auc, 2)}"
    return accuracy


def _trust_headline(best: Judged) -> tuple[Tone, str]:
    low, high = best.scores.accuracy_ci
    if high - low > _WIDE_INTERVAL:
        return "caution", "There are too few test rows to be sure."
    if not best.on_true_values:
        return "caution", "It was tested on sanitized values only."
    if (best.figures.artifactual_patterns or 0.0) > _MANY_FALSE:
        return "caution", "Many of its rules come from the sanitizing."
    if best.baseline and _share_kept(best) < _COSTLY:
        return "caution", "Sanitizing made the model much weaker."
    return "good" if best.beats_majority else "neutral", "It was tested on true values."


def _share_kept(best: Judged) -> float:
    assert best.baseline is not None
    if best.is_lopsided and best.scores.auc is not None and best.baseline.auc:
        return best.scores.auc / best.baseline.auc
    return best.scores.accuracy / best.baseline.accuracy if best.baseline.accuracy else 1.0


def _exposed(report: Report, reader: str | None) -> Answer:
    parties = report.parties
    details = []
    measured = {name: each.risk.highest for name, each in parties.items() if is_measured(each.risk)}
    if measured:
        highest = max(measured, key=measured.__getitem__)
        line = f"The highest risk measured at a party is {percent(measured[highest])} ({highest})."
        if reader in measured and reader != highest:
            line += f" Yours is {percent(measured[reader])}."
        details.append(line)
    tone, headline = _exposed_headline(parties)
    joint = report.joint_risk
    if joint and joint.linkage is not None:
        details.append(
            "In the merged table, an attacker who knows every party's true values picks out "
            f"{percent(joint.linkage)} of people."
        )
        ceiling = max((each.max_risk or DEFAULT_MAX_RISK for each in parties.values()), default=0)
        if tone == "good" and joint.highest > ceiling:
            tone, headline = "caution", "Each release met its ceiling. The merged table would not."
    elif len(parties) > 1:
        details.append("Nobody holds the joined original, so the merged risk is not measured.")
    details += _on_sensitive(report.patterns)
    return Answer(_EXPOSED, tone, headline, tuple(details))


def _exposed_headline(parties: dict[str, PartyFigures]) -> tuple[Tone, str]:
    usual = percent(DEFAULT_MAX_RISK)
    worst: Tone = "bad" if any(standing(p).tone == "bad" for p in parties.values()) else "caution"
    faults = {
        "{} released values unchanged.": lambda p: p.method == "none",
        "{} went over the ceiling.": lambda p: (
            p.max_risk is not None and p.risk.highest > p.max_risk
        ),
        f"The risk at {{}} is over the usual ceiling of {usual}.": lambda p: (
            p.risk.highest > DEFAULT_MAX_RISK
        ),
        "No risk could be measured at {}.": lambda p: not is_measured(p.risk),
        "No ceiling was enforced at {}.": lambda p: p.max_risk is None,
    }
    for words, applies in faults.items():
        if names := [name for name, figures in parties.items() if applies(figures)]:
            everyone = len(names) == len(parties) > 1
            who = "every party" if everyone else listed(names, 3)
            headline = words.format(who)
            return worst, headline[0].upper() + headline[1:] if everyone else headline
    if not parties:
        return "caution", "The report names no party."
    return "good", "Each party's release met its ceiling."


def _on_sensitive(patterns: PatternFigures) -> list[str]:
    if not patterns.sensitive_patterns or patterns.hiding_failure is None:
        return []
    sensitive = counted(patterns.sensitive_patterns, "sensitive pattern")
    return [f"Of {sensitive}, {percent(patterns.hiding_failure)} can still be found."]


def release_verdict(figures: PartyFigures, max_hiding_failure: float | None) -> list[Answer]:
    """The verdict on one party's release, before it leaves."""
    return [_release_risk(figures), _release_hiding(figures, max_hiding_failure), _cost(figures)]


def _release_risk(figures: PartyFigures) -> Answer:
    stands, risk = standing(figures), figures.risk
    headline = f"The risk is {percent(risk.highest)}: {stands.words}."
    details = []
    if risk.linkage is not None:
        details.append(
            "An attacker who holds your original table picks out the released row of "
            f"{percent(risk.linkage)} of people."
        )
    if risk.interval is not None:
        details.append(f"That attacker closely recovers {percent(risk.interval)} of the numbers.")
    if not is_measured(risk):
        headline = "No risk could be measured."
        details.append("That passes the ceiling, but does not show that the release is safe.")
    return Answer("What it would expose", stands.tone, headline, tuple(details))


def _release_hiding(figures: PartyFigures, limit: float | None) -> Answer:
    question, failure = "What it would hide", figures.hiding_failure
    if figures.sensitive_patterns is None:
        advice = "Name a column in --sensitive to see how much of it still shows."
        return Answer(question, "neutral", "No column is marked sensitive.", (advice,))
    if failure is None:
        return Answer(question, "neutral", "No pattern here touches a sensitive column.")
    headline = f"{percent(failure)} of the sensitive patterns can still be found."
    details = [f"The original has {counted(figures.sensitive_patterns, 'such pattern')}."]
    if limit is None:
        return Answer(question, "caution" if failure else "good", headline, tuple(details))
    details.append(
        f"That is {'within' if failure <= limit else 'over'} your limit of {percent(limit)}."
    )
    return Answer(question, "good" if failure <= limit else "bad", headline, tuple(details))


def _cost(figures: PartyFigures) -> Answer:
    missed, loss = figures.misses_cost, figures.information_loss
    other = "" if figures.sensitive_patterns is None else "other "
    headline = "There are no patterns here to lose."
    if missed is not None:
        headline = f"{percent(1 - missed)} of the {other}patterns survive."
    details = [] if loss is None else [f"Information loss is {percent(loss)}."]
    if figures.artifactual_patterns is not None:
        made_up = percent(figures.artifactual_patterns)
        details.append(f"{made_up} of the release's patterns are not in the original.")
    tone: Tone = "caution" if (missed or 0.0) > _MOST else "neutral"
    return Answer("What it would cost", tone, headline, tuple(details))
