"""What ppdm-client shows the data steward, and asks before anything leaves."""

import sys

from ppdm.client.submission import CountsRequest
from ppdm.common.basics import progress
from ppdm.common.basics.errors import InputError, PrivacyRefusal
from ppdm.common.basics.names import quoted
from ppdm.common.data.cells import text_of
from ppdm.common.data.dataset import Dataset
from ppdm.common.model.options import PartyOptions
from ppdm.common.model.study_config import StudyConfig
from ppdm.common.protocol.steps import ANSWERS, has_upload
from ppdm.mining.training import preflight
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
        for topic, words in _terms(config, dataset, options, has_secret):
            say(f"  {topic:<12}{words}")
        # The other parties' columns are not known yet, so take each to be like this one.
        columns = len(dataset.features) * len(config.parties)
        for warning in preflight(config, round(dataset.rows * (1 - config.test_share)), columns):
            progress.warn(warning)
        then = ", and then answer the screening" if config.kind == "joint" else ""
        self.ask(
            f"Send keyed hashes of {dataset.rows:,} IDs, to find the people that all hold{then}?"
        )

    def approve_counts(self, request: CountsRequest) -> None:
        say("\nThe aggregator gets exact counts of these, and every party sees the bands' names:")
        for column, names in request.bands.items():
            say(f"  {column}: {'; '.join(names)}")
        if request.label:
            say(f"  {request.label}: the rarer of its two classes, for the odds ratios")
        self.ask(f"Send these names, and then counts of {request.people:,} matched people?")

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
    if config.max_joint_risk is None:
        return [("Merged", "not held to any ceiling")] if config.unbounded_notice else []
    screening = (
        "Column names, counts of bands and masked scores leave first. You see which columns are "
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


def _terms(
    config: StudyConfig, dataset: Dataset, options: PartyOptions, has_secret: bool
) -> list[tuple[str, str]]:
    holds = "You hold it, and it leaves unchanged." if dataset.label else "You do not send it."
    models = f"{', '.join(config.classifiers)}, after selection by {config.selection}"
    if config.model_from:
        models = f"the trees of {config.model_from}, with the disguise that you used there"
    audit = "You give shuffled codes, from which it counts exact tables of your original data."
    scoring = "People without a label are scored on true values, by a masked sum. All learn who."
    is_audited = has_upload(config.kind, ANSWERS) and not options.no_audit
    if dataset.label and config.label_bands:
        bands = config.label_bands
        cuts = (
            f"one of {bands}"
            if isinstance(bands, int)
            else f"cut at {', '.join(map(text_of, bands))}"
        )
        holds = f"You hold it. Each person's band leaves ({cuts}), and not the number."
    if not config.classifiers:
        holds = "You hold it." if dataset.label else holds
        models = "none: no row leaves, only counts of the columns below"
    terms = [
        ("Purpose", config.purpose or "not stated"),
        ("Parties", ", ".join(config.parties)),
        ("Label", f"{config.label!r}. {holds}"),
        ("Models", models),
        *(("Table", " by ".join(map(repr, pair))) for pair in config.tables),
        *[("Odds ratios", ", ".join(map(repr, config.odds_ratios)))] * bool(config.odds_ratios),
        *[("Cells", f"shown from {config.min_band} people up")] * bool(config.counted_columns),
        *[("Rules", f"each on at least {config.min_leaf or 10} people")] * bool(config.classifiers),
        *_matching_terms(config, dataset),
        ("Secret", "mixed into the hashes" if has_secret else "none: you trust the key exchange"),
        ("Deadline", f"{config.deadline:%Y-%m-%d %H:%M} UTC" if config.deadline else "none"),
    ]
    if not config.classifiers:
        return terms
    return [
        *terms,
        ("Columns", quoted(dataset.features) or "none besides the label"),
        *_merged_terms(config),
        ("Protection", f"{options.method}, risk at most {options.max_risk:g}"),
        ("Units", "shared with all" if options.share_units else "hidden from the other parties"),
        ("Audit", audit if is_audited else "none"),
        ("Scoring", scoring if is_audited else "none on true values"),
        ("Publishing", "you consent" if options.allow_publish else "not without your consent"),
    ]
