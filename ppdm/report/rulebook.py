"""Each tree's rules, worked out once for rules.txt and the page."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from ppdm.common.basics.text import counted, printable
from ppdm.common.model.metrics import Report
from ppdm.common.model.results import Results
from ppdm.common.model.rules import DENOISED, MAX_NAMES, Rule, rules_of
from ppdm.common.model.tree import Tree
from ppdm.report.formatting import listed, sentence
from ppdm.report.judging import borrowed_from, is_balanced

_UNITS = {
    "hidden": "Columns of {} show as percentiles and opaque category names, as their units are "
    "not shared.",
    "released": "Columns of {} are in the units of the release, which may not be the real ones.",
}


@dataclass(frozen=True)
class Rulebook:
    tree: Tree
    rules: list[Rule]
    legend: list[str]
    """What a reader needs to know before reading the rules."""


def rulebooks_of(results: Results) -> dict[str, Rulebook]:
    return {
        name: Rulebook(tree, rules_of(tree, brief=True), list(_legend(name, tree, results.report)))
        for name, tree in results.trees.items()
    }


def rules_text(report: Report, rulebooks: Mapping[str, Rulebook]) -> str:
    if report.is_counts_only:
        return "This study answered from counts alone, and trained no model.\n"
    lines = [f"Rules of the study {report.study}, which predict {report.label}"]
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
    return "This model is not one tree over the parties' columns, so it has no rules to show."


def on_metrics(report: Report, model: str) -> Iterator[str]:
    """What a rule's count of people and its share are."""
    metrics = report.models.get(model)
    if earlier := borrowed_from(report):
        yield f"People and shares are those of the study '{earlier}', whose report explains them."
    elif metrics and metrics.corrected_rules is not None:
        yield "Shares come from the true training rows, and lean a little toward the wider rule's."
    elif metrics and metrics.variant == DENOISED:
        yield "People are counted on the sanitized training rows. Shares are estimates."
    else:
        yield "People and shares are counted on the sanitized training rows."
    if is_balanced(report):
        yield "Shares weigh every class equally, so a rare class is less common than they suggest."


def _legend(name: str, tree: Tree, report: Report) -> Iterator[str]:
    for units, words in _UNITS.items():
        owners = {
            feature.party or "the table" for feature in tree.features if feature.units == units
        }
        if owners:
            yield words.format(listed(sorted(owners)))
    if any(sum(map(len, feature.categories)) > MAX_NAMES for feature in tree.features):
        yield f"A list of over {MAX_NAMES} categories is cut short. The model file has them all."
    yield from on_metrics(report, name)
