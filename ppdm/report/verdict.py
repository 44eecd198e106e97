"""The verdict in plain words: what was learned, how far to trust it, and what it exposed."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

from ppdm.common.basics.text import counted
from ppdm.common.model.metrics import PartyMetrics, PatternMetrics, Report
from ppdm.common.model.options import DEFAULT_MAX_DISCLOSURE, DEFAULT_MAX_RISK
from ppdm.report.formatting import (
    decimal,
    listed,
    percent,
    percent_range,
    shortened,
)
from ppdm.report.judging import Judged, best_model, borrowed_from, is_balanced
from ppdm.report.merged_risk import merged_risk
from ppdm.report.privacy_metrics import (
    Tone,
    audit_sentence,
    ceiling_status,
    discloses_too_much,
    is_measured,
    is_over_ceiling,
    is_over_disclosure,
)

_LEARNED = "What was learned"
_TRUST = "How far to trust it"
_EXPOSED = "What it exposed"

# Where the wording turns to a caution. docs/report.md states these.
_WIDE_INTERVAL = 0.2
_MANY_FALSE = 0.2
_COSTLY = 0.9
_MAJORITY = 0.5

_DISCLOSED = "A sensitive column at {} is disclosed beyond its limit."
_NO_CEILING = "No ceiling was enforced at {}."
# The gravest first.
_FAULTS: tuple[tuple[str, Callable[[PartyMetrics], bool]], ...] = (
    ("True values were released by {}.", lambda party: party.method == "none"),
    ("The risk at {} is over its ceiling.", is_over_ceiling),
    (_DISCLOSED, is_over_disclosure),
    (
        f"The risk at {{}} is over the usual ceiling of {percent(DEFAULT_MAX_RISK)}.",
        lambda party: party.risk.highest > DEFAULT_MAX_RISK,
    ),
    (
        f"Disclosure at {{}} is over the usual limit of {percent(DEFAULT_MAX_DISCLOSURE)}.",
        discloses_too_much,
    ),
    ("No risk could be measured at {}.", lambda party: not is_measured(party.risk)),
    (_NO_CEILING, lambda party: party.max_risk is None),
)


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
        f"The report of '{earlier}' gives the models' accuracy. Here they read noisy rows, so "
        "its figure on released values applies, so far as these people resemble that study's. "
        "`ppdm-client score` reads true values."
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
        details.append(f"The top-ranked columns: {listed(leading[:3])}.")
    return Answer(_LEARNED, tone, headline, tuple(details))


def _learned_headline(report: Report, best: Judged) -> tuple[Tone, str]:
    scores, weakest = best.scores, best.weakest_class
    if len(best.classes) == 1:
        return "caution", "The test rows hold only one class, so they show nothing."
    if best.beats_majority:
        if weakest and (weakest[1].recall or 0.0) < _MAJORITY:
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
    misses_most = (weakest.recall or 0.0) < _MAJORITY
    if best.is_lopsided and not misses_most:
        name, weakest = list(best.classes.items())[-1]
    if misses_most and best.metrics.risk_bands and best.ranks_above_chance:
        yield f"It seldom makes '{shortened(name)}' the likelier class, so go by its risk bands."
    elif misses_most or best.is_lopsided:
        found = f"It finds {percent(weakest.recall or 0.0)} of the "
        found += f"{counted(weakest.rows, 'test row')} of class '{shortened(name)}'"
        if weakest.precision is not None and weakest.recall:
            found += f", and is right {percent(weakest.precision)} of the times that it names it"
        yield f"{found}."
    # With two classes, the risk bands find the rare one.
    if best.is_lopsided and misses_most and len(report.classes) > 2 and not is_balanced(report):
        yield 'A study with class_weight = "balanced" would look harder for them.'


def _trust(report: Report, best: Judged) -> Answer:
    scores, false_rules = best.scores, best.metrics.artifactual_patterns
    values = "true" if best.on_true_values else "sanitized"
    details = [
        f"On the {values} values of {counted(scores.rows, 'row')} kept out of training, accuracy "
        f"is {percent_range(scores.accuracy_ci)} with 95% confidence."
    ]
    if best.baseline:
        unsanitized = percent(best.baseline.accuracy)
        if best.is_lopsided and best.baseline.auc is not None:
            unsanitized += f", with an AUC of {decimal(best.baseline.auc, 2)}"
        details.append(f"With nothing sanitized, the same model gets {unsanitized}.")
    if corrected := best.metrics.corrected_rules:
        details.append(
            f"As mined, {percent(false_rules)} of its rules did not hold in the original data. "
            f"The true counts corrected or merged {counted(corrected, 'rule')}."
        )
    elif false_rules:
        details.append(f"{percent(false_rules)} of its rules do not hold in the original data.")
    elif false_rules is not None:
        details.append("The original data contradicts none of its rules.")
    if report.audit.reason or report.audit.sampled:
        details.append(audit_sentence(report))
    return Answer(_TRUST, *_trust_headline(best), tuple(details))


def _trust_headline(best: Judged) -> tuple[Tone, str]:
    low, high = best.scores.accuracy_ci
    if high - low > _WIDE_INTERVAL:
        return "caution", "There are too few test rows to be sure."
    if not (best.beats_majority or best.ranks_above_chance):
        return "bad", "Do not act on its predictions."
    if not best.on_true_values:
        return "caution", "It was tested on sanitized values only."
    if best.falls_short_of(_COSTLY):
        return "caution", "Sanitizing made the model much weaker."
    is_corrected = best.metrics.corrected_rules is not None
    if not is_corrected and (best.metrics.artifactual_patterns or 0.0) > _MANY_FALSE:
        return "caution", "Its score holds, but many of its rules do not."
    return (
        "good" if best.beats_majority else "neutral",
        "Its score was checked on true values.",
    )


def _exposed(report: Report, reader: str | None) -> Answer:
    parties = {n: p for n, p in report.parties.items() if p.released_columns != 0}
    details: list[str] = []
    measured = {name: each.risk.highest for name, each in parties.items() if is_measured(each.risk)}
    if measured:
        highest = max(measured, key=measured.__getitem__)
        line = f"The highest risk measured at a party is {percent(measured[highest])} ({highest})."
        if reader in measured and reader != highest:
            line += f" Yours is {percent(measured[reader])}."
        details.append(line)
    tone, headline = _exposed_headline(parties)
    unbounded = [name for name, each in parties.items() if each.max_risk is None]
    if unbounded and (no_ceiling := _NO_CEILING.format(_who(unbounded, parties))) != headline:
        details.append(no_ceiling)
    merged = merged_risk(report)
    if merged.tone == "bad" or (tone == "good" and (report.joint_risk or len(report.parties) > 1)):
        tone, headline = merged.tone, merged.headline
    if report.joint_risk or len(report.parties) > 1:
        details[:0] = merged.details
    if tone != "bad" and (disclosed := _disclosed_otherwise(report)):
        tone, headline = "bad", disclosed
    details += _on_disclosure(report)
    details += _on_sensitive(report.patterns)
    return Answer(_EXPOSED, tone, headline, tuple(details))


def _exposed_headline(parties: dict[str, PartyMetrics]) -> tuple[Tone, str]:
    tone: Tone = (
        "bad" if any(ceiling_status(p).tone == "bad" for p in parties.values()) else "caution"
    )
    for words, applies in _FAULTS:
        if names := [name for name, metrics in parties.items() if applies(metrics)]:
            return tone, words.format(_who(names, parties))
    if not parties:
        return "caution", "The report names no party."
    return "good", "Each party's release met its ceiling."


def _who(names: list[str], parties: dict[str, PartyMetrics]) -> str:
    return "every party" if len(names) == len(parties) > 1 else listed(names, 3)


def _disclosed_otherwise(report: Report) -> str | None:
    """By a label that leaves alone, or by the columns of several parties together."""
    if names := [name for name, each in report.parties.items() if is_over_disclosure(each)]:
        return _DISCLOSED.format(_who(names, report.parties))
    stated = (each.max_disclosure for each in report.parties.values() if each.max_disclosure)
    merged = report.joint_risk.disclosure if report.joint_risk else None
    if len(report.parties) > 1 and merged and merged > min(stated, default=DEFAULT_MAX_DISCLOSURE):
        return "The merged table discloses a sensitive column beyond its limit."
    return None


def _on_disclosure(report: Report) -> list[str]:
    parties, merged = report.parties, report.joint_risk.disclosure if report.joint_risk else None
    found = {n: p.risk.disclosure for n, p in parties.items() if p.risk.disclosure is not None}
    if not found:
        return []
    highest = max(found, key=found.__getitem__)
    line = f"The highest disclosure of a sensitive column is {percent(found[highest])} ({highest})."
    if len(parties) == 1:
        return [line]
    if merged is None:
        return [line, "Other parties' columns can add to it, which nobody can measure here."]
    return [line, f"With every party's columns it is {percent(merged)}."]


def _on_sensitive(patterns: PatternMetrics) -> list[str]:
    if not patterns.sensitive_patterns or patterns.hiding_failure is None:
        return []
    sensitive = counted(patterns.sensitive_patterns, "sensitive pattern")
    return [f"Of {sensitive}, {percent(patterns.hiding_failure)} can still be found."]
