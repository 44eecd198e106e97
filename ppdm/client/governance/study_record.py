"""record.json: the dated facts of what left a party in one study. It holds nothing about a person.

It is made from the party's own folder. Only the merged bound is the aggregator's word.
"""

from __future__ import annotations

from datetime import datetime
from typing import Literal

from pydantic import Field, JsonValue

from ppdm.client.governance.consent import consents_in
from ppdm.client.governance.log import LOST, Entry, Ledger
from ppdm.client.governance.retention import days_kept, deletion_time, policy_or_none
from ppdm.client.store.milestones import Approval, now
from ppdm.client.store.record import Record
from ppdm.client.store.workspace import Workspace
from ppdm.common.basics.frozen import Frozen
from ppdm.common.basics.names import find_column, folded, unqualified
from ppdm.common.model.metrics import LinkageBasis, Privacy
from ppdm.common.model.study_config import SCORECARD
from ppdm.secure.accounting import DELTA, epsilon_of
from ppdm.secure.budget import count_budget

Reason = Literal[
    "never_release",
    "left out by the party",
    "used for matching",
    "not chosen",
    "no release was sent",
]


class Measure(Frozen):
    name: Literal["linkage", "interval", "disclosure", "hiding_failure"]
    value: float | None
    """None where there was nothing to measure."""
    limit: float | None

    @property
    def is_over(self) -> bool:
        return self.value is not None and self.limit is not None and self.value > self.limit


class MergedBound(Frozen):
    bound: float | None
    max_risk: float | None


class People(Frozen):
    in_table: int
    """Without those who had opted out."""
    matched: int | None
    """Without those whom a joint study left out for having no label."""
    lacked: int = 0
    """The study's other people: those whom an optional party lacks, or other sites'."""
    scored: int = 0
    """Those without a label, to whose true values the models were applied."""
    erased_since: int


class Columns(Frozen):
    id: str
    matched_on: tuple[str, ...] = ()
    """Under `match_on`, those of which keyed hashes left."""
    label: str | None
    label_bands: tuple[str, ...]
    """Those that a numeric label left as."""
    released: tuple[str, ...]
    sensitive: tuple[str, ...]
    stayed: dict[str, Reason]
    counted: tuple[str, ...]
    """Those that stayed, but of which counts or masked scores left."""
    tabulated: tuple[str, ...]
    """Those whose bands left by name: in tables and ratios, or in a scorecard with units."""


class Released(Frozen):
    method: str
    settings: dict[str, JsonValue]
    linkage_basis: LinkageBasis | None
    shared_units: bool
    is_repeat_allowed: bool
    earlier_releases: int = 0
    """Of the same people, which the linkage and the merged bound cover too."""
    reused_from: tuple[str, ...]
    """The failed studies whose noisy cells were sent again."""


class Counts(Frozen):
    exact_counts: int
    limit: int | None
    audit_queries: int


class Retention(Frozen):
    days: int | None
    table_deleted: datetime | None
    deletion_due: datetime | None


class StudyRecord(Frozen):
    format: Literal[1] = 1
    written: datetime
    study: str
    outcome: str
    purpose: str | None
    party: str
    parties: tuple[str, ...]
    sites: dict[str, tuple[str, ...]] = Field(default_factory=dict)
    aggregator: str
    fingerprints: dict[str, str] = Field(default_factory=dict)
    """By party, of the keys to which the study key was sealed."""
    approvals: tuple[Approval, ...]
    policy: dict[str, JsonValue]
    """The keys that were set when data first left."""
    people: People
    columns: Columns
    release: Released | None
    measures: tuple[Measure, ...]
    joint_risk: MergedBound
    counts: Counts
    privacy: Privacy | None = None
    has_shared_secret: bool
    consents_to_publishing: bool
    is_published: bool = False
    retention: Retention
    sent: tuple[Entry, ...]
    log_sha256: str
    log_is_intact: bool


def record_of(workspace: Workspace, party: str, aggregator: str) -> StudyRecord:
    """For a study that has ended."""
    record, log = workspace.record, Ledger(workspace.home).read()
    today = policy_or_none(workspace.home)
    sent = [entry for entry in log.entries if entry.study_uid == workspace.uid]
    rows = workspace.copy.rows("matched") if workspace.copy.has_rows("matched") else None
    matched = None if rows is None else len(rows)
    lacked = 0 if rows is None else int((~workspace.copy.has_record(rows)).sum())
    # A release that was made and never logged has not left, unless the log has lost it.
    kinds = {entry.sent for entry in sent}
    if sent and record.has_failed and not (log.fault or kinds & {"release", LOST}):
        record = record.replace(release=None)
    earlier = sum(record.release.earlier_bounds.values()) if record.release else 0
    planned = record.release_plan.bound + earlier if record.release_plan else None
    # Release 1's audit had no budget, and its entries no count of what they spent.
    is_budgeted = not any(
        e.sent == "audit answers" and not e.round and e.exact_counts is None for e in sent
    )
    rho, ceiling = sum(entry.rho or 0 for entry in sent), record.config.max_joint_risk
    return StudyRecord(
        written=now(),
        study=record.config.name,
        outcome=record.ended.phase if record.ended else "running",
        purpose=record.config.purpose,
        party=party,
        parties=record.config.parties,
        sites=record.config.sites,
        aggregator=aggregator,
        fingerprints=record.key_holders,
        approvals=record.approvals,
        policy=record.policy.model_dump(mode="json", exclude_defaults=True),
        people=People(
            in_table=record.table.rows,
            matched=matched and matched - lacked,
            lacked=lacked,
            scored=max((e.rows or 0 for e in sent if e.sent == "parts of predictions"), default=0),
            erased_since=len(record.erasure.places),
        ),
        columns=_columns(record, sent, party),
        release=_released(record),
        measures=_measures(record),
        joint_risk=MergedBound(
            bound=record.merged_bound or planned,
            max_risk=round(ceiling, 12) if record.config.kind == "joint" else None,
        ),
        counts=Counts(
            exact_counts=sum(entry.exact_counts or 0 for entry in sent),
            limit=count_budget(matched) if matched and is_budgeted else None,
            audit_queries=sum(entry.audit_queries or 0 for entry in sent),
        ),
        privacy=Privacy(
            epsilon=round(epsilon_of(rho), 6),
            delta=DELTA,
            rho=rho,
            whole_study=record.config.kind == "private",
        )
        if rho
        else None,
        has_shared_secret=bool(record.secret),
        consents_to_publishing=consents_in(sent).get(workspace.uid, False),
        is_published=record.is_published,
        retention=Retention(
            days=days_kept(workspace, today),
            table_deleted=record.table_deleted,
            deletion_due=None if record.table_deleted else deletion_time(workspace, today),
        ),
        sent=sent,
        log_sha256=log.sha256,
        log_is_intact=log.fault is None and LOST not in kinds,
    )


def _columns(record: Record, sent: list[Entry], party: str) -> Columns:
    copy, release, asked = record.table, record.release, record.asked_options
    released = tuple(release.kinds) if release else ()
    label = copy.label_name if release else None
    barred = record.policy.barred(copy.all_columns)
    kept, dropped, marked = (
        {find_column(name, copy.all_columns) for name in asked.with_summaries(typed)}
        for typed in (asked.keep, asked.drop, record.options.sensitive)
    )

    def reason(name: str) -> Reason:
        if name in copy.match_columns:
            return "used for matching"
        if name in barred:
            return "never_release"
        if name in dropped or (kept and name not in kept and name != copy.label_name):
            return "left out by the party"
        return "not chosen" if release else "no release was sent"

    stayed = [name for name in copy.all_columns if name not in (*released, label, copy.id_name)]
    counted = {name for entry in sent for name in (*(entry.columns or ()), entry.label)}
    tabulated = {folded(unqualified(name)[1]) for name in record.config.counted_columns}
    is_site = party not in record.config.parties
    if SCORECARD in record.config.classifiers and (is_site or record.options.share_units):
        scored = (e.columns or () for e in sent if e.sent == "noisy counts")
        tabulated |= {folded(name) for names in scored for name in names}
    return Columns(
        id=copy.id_name,
        matched_on=copy.match_columns,
        label=label,
        label_bands=record.label_bands.names if label and record.label_bands else (),
        released=released,
        sensitive=[name for name in copy.all_columns if name in marked],
        stayed={name: reason(name) for name in stayed},
        counted=[name for name in stayed if name in counted],
        tabulated=[n for n in copy.all_columns if n in counted and folded(n) in tabulated],
    )


def _released(record: Record) -> Released | None:
    if (release := record.release) is None:
        return None
    return Released(
        method=release.metrics.method,
        settings=release.metrics.settings,
        linkage_basis=release.metrics.risk.linkage_basis,
        shared_units=record.options.share_units,
        is_repeat_allowed=release.is_repeat_allowed,
        earlier_releases=len(release.earlier_bounds),
        reused_from=[release.reused_from] if release.reused_from else [],
    )


def _measures(record: Record) -> list[Measure]:
    if record.release is None:
        return []
    metrics, options = record.release.metrics, record.options
    risk, is_marked = metrics.risk, bool(record.release.sensitive)
    measures = [
        Measure(name="linkage", value=risk.linkage, limit=metrics.max_risk),
        Measure(name="interval", value=risk.interval, limit=metrics.max_risk),
        Measure(
            name="disclosure",
            value=risk.disclosure,
            limit=metrics.max_disclosure,
        ),
    ]
    if is_marked and options.max_hiding_failure is not None:
        failure, limit = metrics.hiding_failure, options.max_hiding_failure
        measures.append(Measure(name="hiding_failure", value=failure, limit=limit))
    return measures
