"""What ppdm-client shows the data steward, and asks before anything leaves."""

import json
import sys

from ppdm.client.governance.spending import planned_rho
from ppdm.client.submission import CountsRequest
from ppdm.common.basics import progress
from ppdm.common.basics.errors import InputError, PrivacyRefusal
from ppdm.common.basics.names import quoted
from ppdm.common.data.cells import text_of
from ppdm.common.data.dataset import Dataset
from ppdm.common.model.analysis_plan import AnalysisPlan
from ppdm.common.model.options import PartyOptions
from ppdm.common.model.study_config import StudyConfig
from ppdm.mining.forecasts import forecasts
from ppdm.report.preview import Preview
from ppdm.terminal.running import console, say, tell
from ppdm.terminal.summary import show_preview


class TerminalApprover:
    def __init__(self, *, assume_yes: bool) -> None:
        self._assume_yes, self._last_news = assume_yes, ""
        self.manner = "beforehand, with --yes" if assume_yes else "at a prompt"

    def approve_study(
        self, config: StudyConfig, dataset: Dataset, options: PartyOptions, *, has_secret: bool
    ) -> None:
        say(f"The study {config.name}")
        terms = _terms(config, dataset, options, has_secret)
        for topic, words in terms:
            say(f"  {topic:<{max(11, *(len(each) for each, _ in terms))}} {words}")
        for warning in forecasts(config, dataset.rows, len(dataset.features) * len(config.parties)):
            progress.warn(warning)
        then = ", and then answer counts" if config.row_classifiers else ""
        self.ask(
            f"Send keyed hashes of {dataset.rows:,} IDs, to find the people that all hold{then}?"
        )

    def approve_counts(self, request: CountsRequest) -> None:
        if request.bands:
            say("\nEvery party will see the names of these bands:")
        for column, names in request.bands.items():
            say(f"  {column}: {'; '.join(names) or 'none, as every category is rare'}")
        self.ask(
            f"Answer noisy counts of {request.people:,} matched people, "
            f"at epsilon {request.epsilon:g}?"
        )

    def approve_release(self, preview: Preview, options: PartyOptions) -> None:
        say("")
        # In a pipe, the rows would put real cells into someone's log file.
        show_preview(preview, console(), with_cells=sys.stdout.isatty())
        if preview.releases_spread:
            say("Each group's variances and shares leave too. Interval risk leaves them out.")
        units = ", with the way back to your real units" if options.share_units else ""
        if not preview.columns and preview.label is None:
            return  # Nothing about anyone leaves.
        self.ask(f"Send this release of {preview.rows:,} matched people{units}?")

    def tell(self, news: str) -> None:
        if sys.stderr.isatty():
            progress.step(news)
        elif news != self._last_news:
            progress.note(news)
        self._last_news = news

    def warn(self, warning: str) -> None:
        progress.warn(warning)

    def ask(self, question: str, undone: str = "it was not sent") -> None:
        if self._assume_yes:
            return
        if sys.stdin is None or not sys.stdin.isatty():
            raise InputError(
                "This needs your approval, and there is no terminal to ask on, "
                f"so {undone}. Run the command in a terminal, or approve beforehand with --yes."
            )
        tell(f"\n{question} [y/N]")
        if sys.stdin.readline().strip().lower() not in ("y", "yes"):
            raise PrivacyRefusal(f"It was not approved, so {undone}. Run it again to go on.")


def _merged_terms(config: StudyConfig) -> list[tuple[str, str]]:
    if config.kind == "plain":
        return [("Merged", "not held to any ceiling")] if config.unbounded_notice else []
    screening = (
        "Column names, counts of bands and masked densities leave first. You see which columns are "
        "chosen, and are asked again, before any row leaves."
    )
    return [("Merged", f"linkage at most {config.max_joint_risk:g}"), ("Screening", screening)]


def _matching_terms(config: StudyConfig, dataset: Dataset) -> list[tuple[str, str]]:
    terms = [("IDs", f"{dataset.id_name!r}, matched by {config.id_matching}. They stay here.")]
    if config.match_on:
        keys = "Only keyed hashes of three or more together leave."
        terms = [("Matching", f"on {quoted(dataset.match_columns)}. {keys}")]
    if config.optional_parties:
        lacking = 'People whom it lacks stay in, as "no record". The aggregator learns which rows.'
        terms.append(("Optional", f"{', '.join(config.optional_parties)}. {lacking}"))
    return terms


def _label_terms(config: StudyConfig, dataset: Dataset) -> str:
    bands = config.label_bands
    if dataset.label is None:
        return "You do not send it."
    if not config.row_classifiers:
        return "You hold it. It is only counted, with noise, and its classes are named."
    if not bands:
        return "You hold it, and it leaves unchanged."
    cuts = (
        f"one of {bands}" if isinstance(bands, int) else f"cut at {', '.join(map(text_of, bands))}"
    )
    return f"You hold it. Each person's band leaves ({cuts}), and not the number."


def _counting_terms(config: StudyConfig, options: PartyOptions) -> list[tuple[str, str]]:
    if not planned_rho(config, options):
        most = f"none, or up to epsilon {config.epsilon:g} if another party has a sensitive column."
        return [("Cost", most)] if config.row_classifiers and len(config.parties) > 1 else []
    asked = config.model_dump(
        mode="json", include=set(AnalysisPlan.model_fields), exclude_defaults=True
    )
    terms = [("Table", " by ".join(map(repr, pair))) for pair in asked.pop("tables", ())]
    for key, value in asked.items():
        topic = key.replace("_", " ").capitalize()
        if isinstance(value, dict):
            terms += [
                (topic, f"{name}: {json.dumps(each, ensure_ascii=False)}")
                for name, each in value.items()
            ]
        elif key != "epsilon":
            terms.append(
                (topic, ", ".join(map(repr, value)) if isinstance(value, list) else repr(value))
            )
    covers = (
        "its noisy counts"
        if config.row_classifiers
        else "all that leaves but the IDs' hashes and predictions"
    )
    cost = (
        f"epsilon {config.epsilon:g} for each matched person, for {covers}. Your limit on a "
        f"person's total is {options.max_total_epsilon:g}."
    )
    return [*terms, ("Cost", cost)]


def _terms(
    config: StudyConfig, dataset: Dataset, options: PartyOptions, has_secret: bool
) -> list[tuple[str, str]]:
    models = ", ".join(config.classifiers) or "none"
    how = (
        f", after selection by {config.selection}" if config.row_classifiers else ". No row leaves."
    )
    hidden = "hidden from the other parties" + ", unless you are a site" * bool(config.sites)
    units = "shared with all" if options.share_units else hidden
    terms = [
        ("Purpose", config.purpose or "not stated"),
        ("Parties", ", ".join(config.parties)),
        ("Label", f"{config.label!r}. {_label_terms(config, dataset)}"),
        ("Models", models + how),
        *_counting_terms(config, options),
        *_matching_terms(config, dataset),
        ("Secret", "mixed into the hashes" if has_secret else "none: compare the fingerprints"),
        ("Deadline", f"{config.deadline:%Y-%m-%d %H:%M} UTC" if config.deadline else "none"),
    ]
    if config.classifiers:
        terms += [
            ("Columns", quoted(dataset.features) or "none besides the label"),
            ("Units", units),
        ]
    if not config.row_classifiers:
        return terms
    audit = "You answer masked counts, which give it tables of your original data."
    scoring = "People without a label are scored on true values, by a masked sum. All learn who."
    return [
        *terms,
        *_merged_terms(config),
        ("Protection", f"{options.method}, risk at most {options.max_risk:g}"),
        ("Rules", f"each on at least {config.leaf_size(0)} people"),
        ("Audit", "none" if options.no_audit else audit),
        ("Scoring", "none on true values" if options.no_audit else scoring),
        ("Publishing", "you consent" if options.allow_publish else "not without your consent"),
    ]
