"""Each tree's rules, worked out once for rules.txt and the page."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from ppdm.common.basics.text import counted, printable
from ppdm.common.model.metrics import Report
from ppdm.common.model.results import Results
from ppdm.common.model.rules import DENOISED, MAX_NAMES, Rule, rules_of, uneven_event
from ppdm.common.model.tree import Tree
from ppdm.report.formatting import listed, sentence
from ppdm.report.judging import event_of, is_balanced

_UNITS = {
    "hidden": "Columns of {} show as percentiles and opaque category names, as their units are "
    "not shared.",
    "released": "Columns of {} are in the units of the release, which may not be the real ones.",
}


@dataclass(frozen=True)
class Rulebook:
    tree: Tree
    event: str | None
    """The class whose risk the rules give, if they do."""
    rules: list[Rule]
    legend: list[str]
    """What a reader needs to know before reading the rules."""


def rulebook_of(results: Results, name: str) -> Rulebook:
    tree = results.trees[name]
    event = uneven_event(tree, event_of(results, name))
    legend = [*_on_units(tree), *_on_shares(results.report, name, event)]
    return Rulebook(tree, event, rules_of(tree, brief=True, event=event), legend)


def rulebooks_of(results: Results) -> dict[str, Rulebook]:
    return {name: rulebook_of(results, name) for name in results.trees}


def rules_text(report: Report, rulebooks: Mapping[str, Rulebook]) -> str:
    if not report.models and not rulebooks:
        return "This study answered from counts alone, and trained no model.\n"
    lines = [f"Rules of the study {report.study}, which predict {report.label}", *on_noise(report)]
    for name in dict.fromkeys([*report.models, *rulebooks]):
        if book := rulebooks.get(name):
            lines += ["", f"{name}: {counted(len(book.rules), 'rule')}", *book.legend, ""]
            lines += map(str, book.rules)
        else:
            lines += ["", f"{name}: no rules", without_rules(report, name)]
    return "".join(f"{printable(line)}\n" for line in lines)


def without_rules(report: Report, model: str) -> str:
    reason = report.models[model].reason
    if reason and reason != report.audit.reason:
        return sentence(reason)
    if model == "scorecard":
        return "It gives points for each band of a column. They are in scorecard.csv."
    return "This model is not one tree over the parties' columns, so it has no rules to show."


def on_noise(report: Report) -> list[str]:
    """Releases 1 and 2, whose reports state no `privacy`, showed exact counts."""
    if report.privacy is None or report.is_counts_only:
        return []
    return ["A tree's counts of people have noise of about two people to a cell, for privacy."]


def _on_shares(report: Report, model: str, event: str | None) -> Iterator[str]:
    metrics = report.models.get(model)
    if earlier := report.settings.get("model_from"):  # Only in what releases 1 and 2 stored.
        yield f"People and shares are those of the study '{earlier}', whose report explains them."
    elif metrics and metrics.corrected_rules is not None:
        yield "Shares come from the true training rows, and lean a little toward the wider rule's."
    elif metrics and metrics.variant == DENOISED:
        yield "People are counted on the sanitized training rows. Shares are estimates."
    else:
        yield "People and shares are counted on the sanitized training rows."
    if is_balanced(report) and event is None:
        yield "Shares weigh every class equally, so a rare class is less common than they suggest."


def _on_units(tree: Tree) -> Iterator[str]:
    for units, words in _UNITS.items():
        owners = {
            feature.party or "the table" for feature in tree.features if feature.units == units
        }
        if owners:
            yield words.format(listed(sorted(owners)))
    if any(sum(map(len, feature.categories)) > MAX_NAMES for feature in tree.features):
        yield f"A list of over {MAX_NAMES} categories is cut short. The model file has them all."
