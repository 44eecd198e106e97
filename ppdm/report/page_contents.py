"""report.html, for a study and for a preview."""

from collections.abc import Mapping

from ppdm.common.model.options import DEFAULT_MAX_RISK
from ppdm.common.model.results import Results
from ppdm.report import privacy_metrics
from ppdm.report.at_risk import band_rows, plotted_points, risk_points
from ppdm.report.confusion import confusion_of
from ppdm.report.count_sheets import cross_table, table_one
from ppdm.report.count_verdict import meaning_of
from ppdm.report.forest import forests_of, interval_text, is_beyond_chance, ratio_text
from ppdm.report.judging import best_model, event_of, judged, judged_models, model_alone
from ppdm.report.merged_risk import merged_risk
from ppdm.report.notes import all_notes
from ppdm.report.opening import opening_answers
from ppdm.report.outline import outline_of, strongest
from ppdm.report.pages import render
from ppdm.report.preview import Preview
from ppdm.report.preview_verdict import preview_verdict
from ppdm.report.ranking import ranking_of
from ppdm.report.rulebook import Rulebook, on_noise, without_rules
from ppdm.report.scorecard import shown_scorecard
from ppdm.report.survival_plot import plots_of
from ppdm.report.unmatched import (
    matched_shares,
    matching_sentences,
    parties_with_sites,
    people_in_study,
    rates_sentence,
    studied_people,
)
from ppdm.report.verdict import target_of
from ppdm.report.worth import shares_by_model

_STRONGEST_RULES = 6


def study_page(
    results: Results, rulebooks: Mapping[str, Rulebook], reader: str | None, own: Preview | None
) -> str:
    report = results.report
    models = judged_models(report)
    return render(
        "counts_study.html" if report.is_counts_only else "study.html",
        report=report,
        reader=reader,
        own=own,
        verdict=opening_answers(results, reader),
        target=target_of(results),
        people=studied_people(report),
        parties=parties_with_sites(report),
        contributions=shares_by_model(results),
        matched_shares=matched_shares(report),
        matching_sentences=matching_sentences(report),
        in_study={party: people_in_study(report, party) for party in report.parties},
        rates_sentence=results.outcome_rates and rates_sentence(results.outcome_rates),
        events={name: event_of(results, name) for name in report.models},
        band_rows={n: band_rows(risk_points(report, n)) for n in report.models},
        plotted={n: plotted_points(report, n) for n in report.models},
        forests=forests_of(report),
        plots=plots_of(report),
        table_one=report.description and table_one(report),
        cross_tables=[cross_table(table) for table in report.tables or ()],
        meaning_of=meaning_of,
        interval_text=interval_text,
        is_beyond_chance=is_beyond_chance,
        ratio_text=ratio_text,
        notes=all_notes(report),
        judged=models,
        best=best_model(report),
        alone=model_alone(report),
        baseline={name: judged(name, each) for name, each in (report.baseline or {}).items()},
        on_noise=on_noise(report),
        merged_risk=merged_risk(report),
        ranking=ranking_of(report),
        privacy_metrics=privacy_metrics,
        usual_ceiling=DEFAULT_MAX_RISK,
        model_names=list(dict.fromkeys([*report.models, *rulebooks])),
        rulebooks=rulebooks,
        shown_scorecard=results.scorecard and shown_scorecard(results.scorecard),
        outlines={name: outline_of(book.tree, book.event) for name, book in rulebooks.items()},
        strongest={
            name: strongest(book.tree, book.rules, _STRONGEST_RULES)
            for name, book in rulebooks.items()
        },
        without_rules={name: without_rules(report, name) for name in report.models},
        confusions={name: confusion_of(report.classes, m.scores) for name, m in models.items()},
    )


def preview_page(preview: Preview) -> str:
    return render(
        "preview.html",
        preview=preview,
        verdict=preview_verdict(preview),
        privacy_metrics=privacy_metrics,
        usual_ceiling=DEFAULT_MAX_RISK,
    )
