"""A comparison in plain words, the same on the page and in a terminal."""

from ppdm.common.basics.text import counted
from ppdm.compare.comparison import Comparison, DatasetResults
from ppdm.compare.rankings import Ranking
from ppdm.compare.recommendation import SIGNIFICANCE, Recommendation
from ppdm.compare.significance import Contest
from ppdm.report.formatting import listed, number, percent
from ppdm.report.verdict import Answer

METRIC_NAMES = {"f1": "F1", "auc": "AUC"}
_MIN_GAIN = 0.01
_SMALL_LOSS = 0.15


def metric_name(metric: str) -> str:
    score = metric.removesuffix("_ratio")
    return METRIC_NAMES.get(score, score) + ("" if score == metric else " over unsanitized")


def design_of(comparison: Comparison) -> str:
    grid = comparison.grid
    parties = f", with the columns split among {grid.parties} parties" if grid.parties > 1 else ""
    return (
        f"{counted(grid.repeats or 1, 'round')} of stratified {grid.folds}-fold cross-validation"
        f"{parties}. Models learn from sanitized rows and are tested on true ones. A score is the "
        f"mean {metric_name(comparison.metric)} of {listed(grid.classifiers, 12)}, with selection "
        f"{listed(grid.selections, 12)}."
    )


def setting_of(ranking: Ranking) -> str:
    """What tuning chose, if it did."""
    if ranking.variant.is_tuned and "setting" in ranking.means:
        rounded = float(f"{ranking.means['setting']:.2g}")
        return f"{ranking.variant.main_setting} about {rounded:g}"
    return ""


def answers_of(comparison: Comparison, results: DatasetResults) -> list[Answer]:
    chosen = results.recommendation
    if chosen is None:
        return [_no_choice(comparison, results)]
    return [
        _choice(chosen, comparison.grid.max_risk),
        _cost(comparison, results, chosen),
        _certainty(chosen),
    ]


def notes_of(comparison: Comparison, results: DatasetResults) -> list[str]:
    dataset, notes = results.dataset, list(results.dataset.notes)
    if comparison.grid.metric == "auto" and comparison.metric == "auc":
        notes.append("Methods are ranked by AUC, as one class holds most rows of a dataset.")
    if results.recommendation and (tried := dataset.rehearsal.data.rows) < dataset.file_rows:
        notes.append(f"The flags were tried on {tried:,} of the {dataset.file_rows:,} rows.")
    if results.baseline.is_within(comparison.grid.max_risk):
        notes.append("Even the unsanitized table is within the ceiling: many rows are alike.")
    if passed_over := _passed_over(results, comparison.grid.max_risk):
        notes.append(
            f"{listed(passed_over)} scored higher within the ceiling, but a client could refuse "
            "it: the risk is too near the ceiling for new noise, or broke it on the whole table."
        )
    rows = comparison.summary[comparison.summary["dataset"] == dataset.name]
    for note, noted in rows.dropna(subset="note").groupby("note", sort=False):
        variants = noted["variant"].unique()
        where = "" if len(variants) == len(results.rankings) else f", under {listed(variants, 3)}"
        notes.append(f"{listed(noted['classifier'].unique())}{where}: {note}.")
    return notes


def warnings_of(comparison: Comparison, results: DatasetResults) -> list[str]:
    warnings = list(results.warnings)
    joint = results.recommendation and results.recommendation.ranking.means.get("joint_linkage")
    if joint and joint > comparison.grid.max_risk:
        warnings.append(
            f"The ceiling holds for each party alone. Someone with every party's columns may link "
            f"{percent(joint)} of the people in the merged table."
        )
    by_cause: dict[str, list[str]] = {}
    for own in results.rankings:
        if own.failure:
            by_cause.setdefault(own.failure, []).append(own.variant.name)
    return warnings + [f"{listed(names)} failed: {cause}" for cause, names in by_cause.items()]


def contest_verdict(contest: Contest) -> str:
    """Of a contest over several datasets."""
    assert contest.friedman
    f, best = contest.friedman.f, _in_words(contest, contest.best_ranked)
    test = f"Friedman's F = {number(f.statistic)}, p = {p_value(f.p)}".replace("inf", "∞")
    if f.p > SIGNIFICANCE:
        return f"{contest.n} datasets show no sure difference ({test}), though {best} ranks first."
    others = contest.against_best().items()
    behind = [_in_words(contest, name) for name, own in others if own.p_holm <= SIGNIFICANCE]
    ahead = f"ahead of {listed(behind)}" if behind else "not surely ahead of any one other"
    return f"They differ ({test}): {best} ranks first, and by Holm's test is {ahead}."


def _in_words(contest: Contest, name: str) -> str:
    """In a sentence, "none" would read as "nobody"."""
    if name != "none":
        return name
    return "the unsanitized table" if contest.compared == "variant" else "keeping every column"


def p_value(p: float) -> str:
    return f"{p:.3f}" if p >= 0.001 else f"{p:.0e}"


def _passed_over(results: DatasetResults, ceiling: float) -> list[str]:
    if results.recommendation is None:
        return []
    chosen = results.recommendation.ranking
    return [
        own.variant.name
        for own in results.rankings[1 : results.rankings.index(chosen)]
        if own.is_within(ceiling) and own.variant.family != chosen.variant
    ]


def _choice(chosen: Recommendation, ceiling: float) -> Answer:
    ranking = chosen.ranking
    details = [
        f"Its risk was at most {percent(ranking.risk)}, under a ceiling of {percent(ceiling)}."
    ]
    if setting := setting_of(ranking):
        details.append(f"The client tunes it to the rows that match; here it chose {setting}.")
    else:
        details.append("Nothing is tuned, so the client may refuse it if far fewer rows match.")
    return Answer("Which method", "neutral", ranking.variant.written, tuple(details))


def _cost(comparison: Comparison, results: DatasetResults, chosen: Recommendation) -> Answer:
    ranking, name = chosen.ranking, metric_name(comparison.metric)
    after, before = ranking.score or 0.0, results.baseline.score or 0.0
    best = ranking.by_model[chosen.selection, chosen.classifier]
    baseline = {"accuracy": ranking.means["majority_rate"], "auc": 0.5}.get(comparison.metric)
    guess = "" if baseline is None else f", and {percent(baseline)} by a blind guess"
    details = (
        f"The mean is {percent(after)}, against {percent(before)} unsanitized{guess}.",
        f"{chosen.classifier} with selection {chosen.selection} did best, at {percent(best)}.",
    )
    if baseline is not None and best < baseline + _MIN_GAIN:
        return Answer("What it costs", "bad", "No model beats a blind guess", details)
    if after >= before:
        return Answer("What it costs", "good", f"No {name} was lost", details)
    # Where a blind guess scores high, a few points can be all that the models had learned.
    is_cheap = before - after <= _SMALL_LOSS * (before - (baseline or 0.0))
    headline = f"{100 * (before - after):.1f} points of {name}"
    return Answer("What it costs", "good" if is_cheap else "caution", headline, details)


def _certainty(chosen: Recommendation) -> Answer:
    if not chosen.rivals:
        detail = "A client would accept no other method in this grid, so it had none to beat."
        return Answer("How sure", "neutral", "It was the only candidate", (detail,))
    if chosen.as_good:
        names = listed(own.variant.name for own in chosen.as_good)
        headline = f"{counted(len(chosen.as_good), 'other')} may be as good"
        return Answer("How sure", "caution", headline, (f"The folds cannot tell it from {names}.",))
    detail = "No other method that a client would accept comes within chance of it."
    return Answer("How sure", "good", "It has no close rival in this grid", (detail,))


def _no_choice(comparison: Comparison, results: DatasetResults) -> Answer:
    grid, others = comparison.grid, results.rankings[1:]
    if not others:
        return Answer(
            "Which method", "neutral", "None was compared", ("The grid lists no method.",)
        )
    if "risk" not in grid.measures and all(own.risk is None for own in others):
        detail = 'Add "risk" to the grid\'s measures to get a recommendation.'
        return Answer("Which method", "neutral", "Risk was not measured", (detail,))
    remedy = (
        'Give the grid a "tuned" or stronger setting, or other methods, or drop the columns that '
        "single people out. A fixed setting needs a margin, as a client draws new noise."
    )
    headline = f"None is safely within the ceiling of {percent(grid.max_risk)}"
    return Answer("Which method", "bad", headline, (remedy,))
