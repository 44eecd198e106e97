"""Which of a finished study's models can score people, and what each party is shown of them."""

from __future__ import annotations

from functools import lru_cache

from ppdm.common.basics.documents import parse_document
from ppdm.common.basics.integrity import check_file
from ppdm.common.model.predictions import class_weights_of
from ppdm.common.model.study_config import SELECTIONS
from ppdm.common.protocol.scoring import ScoringPlan
from ppdm.mining.selection.registry import selector_named
from ppdm.server.store.results import StoredResults
from ppdm.server.store.study import Study


def scoring_plan(study: Study, party: str) -> ScoringPlan:
    trained = study.earlier_results_file if study.model_from_uid else study.results_file
    check_file(trained)
    return _plan(trained.read_bytes(), party)


def models_left_out(results: StoredResults) -> dict[str, str]:
    """Each model that was not kept, with the reason."""
    kept = {*results.trees, *results.linear}
    return {name: _reason(name, results) for name in results.report.models if name not in kept}


@lru_cache(maxsize=16)  # Each of a party's calls during the step needs it.
def _plan(document: bytes, party: str) -> ScoringPlan:
    results = parse_document(StoredResults, document, "The study's results")
    has_intercept = party in results.label_holders[:1]
    return ScoringPlan(
        classes=results.report.classes,
        class_weights=class_weights_of(
            results.report, [*results.trees.values(), *results.linear.values()]
        ),
        label_holders=results.label_holders,
        trees=results.trees_for(party),
        linear={
            name: model.part_of(party, with_intercept=has_intercept)
            for name, model in results.linear.items()
        },
        left_out=models_left_out(results),
    )


def _reason(name: str, results: StoredResults) -> str:
    report = results.report
    variant = report.models[name].variant or ""
    selection = report.selection.method  # A joint study's screening is no selector.
    if selection in SELECTIONS and selector_named(selection).projects:
        return f"it reads components of {selection}, which mix the parties' columns"
    if variant.startswith("class shares only"):
        return f"it gives {variant}"
    if name == "logistic":
        return "its coefficients were not kept when this study was mined"
    return "it is neither one tree nor a linear model, so it would need the people's rows"
