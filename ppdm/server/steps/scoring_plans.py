"""Which of a finished study's models can score people, and what each party is shown of them."""

from __future__ import annotations

from functools import lru_cache

from ppdm.common.basics.documents import load_document, parse_document
from ppdm.common.basics.integrity import check_file
from ppdm.common.model.linear import MANY_CLASSES
from ppdm.common.model.predictions import class_weights_of
from ppdm.common.model.study_config import SCORECARD, SELECTIONS
from ppdm.common.protocol.scoring import ScoringPlan
from ppdm.mining.selection.registry import selector_named
from ppdm.report.judging import event_of
from ppdm.server.store.results import StoredResults
from ppdm.server.store.step_records import Offers
from ppdm.server.store.study import Study


def scoring_plan(study: Study, seat: str) -> ScoringPlan:
    """For a study, or for a batch."""
    trained = study.earlier_results_file if study.model_from_uid else study.results_file
    check_file(trained)
    plan = _whole_plan(trained.read_bytes(), party := study.config.party_of(seat))
    holders = [each for each in plan.label_holders if each in study.participants]
    # The study's offers, and a batch's own. Releases 1 and 2 stored none.
    for path in {trained.with_name(Offers.file_name), study.folder / Offers.file_name}:
        check_file(path)
        if path.exists():
            offers = load_document(Offers, path)
            plan = plan.without(offers.held_back(map(study.config.party_of, holders)))
    return plan.replace(
        label_holders=holders,
        parties=[
            p for p in study.config.parties if any(plan.columns_in(m, p) for m in plan.models)
        ],
        linear={
            name: model.part_of(party, with_intercept=seat in holders[:1])
            for name, model in plan.linear.items()
        },
    )


def why_no_model(name: str, plan: ScoringPlan) -> str:
    reasons = "".join(f" {model}: {reason}." for model, reason in plan.left_out.items())
    return (
        f"No model of {name!r} can be applied.{reasons} In a new study, train the scorecard, or "
        "cart, c45, id3 or logistic (of two classes) with a selection other than pca, kpca and lda."
    )


@lru_cache(maxsize=16)  # Each of a party's calls during the step needs it.
def _whole_plan(document: bytes, party: str) -> ScoringPlan:
    results = parse_document(StoredResults, document, "The study's results")
    models = results.report.models
    linear = {n: each for n, each in results.linear.items() if models[n].reason != MANY_CLASSES}
    kept = {*results.trees, *linear, *[SCORECARD] * bool(results.scorecard)}
    return ScoringPlan(
        classes=results.report.classes,
        event=event_of(results.view_for(None)),
        class_weights=class_weights_of(
            results.report, [*results.trees.values(), *results.linear.values()]
        ),
        label_holders=results.label_holders,
        trees=results.trees_for(party),
        linear=linear,
        scorecard=results.scorecard,
        left_out={n: _reason(n, results) for n in results.report.models if n not in kept},
    )


def _reason(name: str, results: StoredResults) -> str:
    report = results.report
    if name == SCORECARD:
        return "the study's counts gave none"
    variant = report.models[name].variant or ""
    selection = report.selection.method  # A joint study's screening is no selector.
    if selection in SELECTIONS and selector_named(selection).projects:
        return f"it reads components of {selection}, which mix the parties' columns"
    if variant.startswith("class shares only"):
        return f"it gives {variant}"
    if report.models[name].reason == MANY_CLASSES:
        return "with more than two classes, it was never tested on true values"
    if name == "logistic":
        return "its coefficients were not kept when this study was mined"
    return "it is neither one tree nor a linear model, so it would need the people's rows"
