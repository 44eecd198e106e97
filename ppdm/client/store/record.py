"""study.json: what a party agreed to in one study, and what it must hold to from then on."""

from __future__ import annotations

from datetime import datetime
from typing import Any, ClassVar, Literal

from pydantic import Field

from ppdm.client.governance.policy import Policy
from ppdm.client.store.label_bands import LabelBands
from ppdm.client.store.milestones import Approval, Ended, Erasure
from ppdm.common.basics.documents import Migrating
from ppdm.common.basics.frozen import Frozen
from ppdm.common.data.disguise import Disguise
from ppdm.common.data.table import Kind
from ppdm.common.model.metrics import ColumnRisk, PartyMetrics, Risk
from ppdm.common.model.options import DEFAULT_MAX_RISK, PartyOptions
from ppdm.common.model.row_queries import RAREST_CLASS
from ppdm.common.model.study_config import StudyConfig, migrated_terms
from ppdm.common.protocol.release_file import ReleasePlan
from ppdm.measures.anonymity.small_classes import least_crowd
from ppdm.secure.keys import StudyKey


class Copy(Frozen):
    """The copy of the table that was taken at the first submit."""

    rows: int
    id_name: str
    label_name: str | None
    all_columns: tuple[str, ...]
    file_stamp: tuple[int, int] | None
    """The file's size and time of change, to notice that it is no longer the same."""
    match_columns: tuple[str, ...] = ()
    is_numbered: bool = False
    """The table had no ID, so no list or other study can recognise its people."""


class Sent(Frozen):
    """The release, once it is approved. From then on it never changes."""

    sha256: str
    disguise: Disguise = Field(alias="mask")
    metrics: PartyMetrics
    column_risks: tuple[ColumnRisk, ...]
    kinds: dict[str, Kind]
    """The features that left, in order."""
    sensitive: tuple[str, ...]
    is_repeat_allowed: bool = False
    earlier_bounds: dict[str, float] = Field(default_factory=dict)
    """In a repeat, the merged bound of each earlier study of these people, by its uid."""
    risk_alone: Risk | None = None
    """Without those studies' share, which `metrics` includes."""
    reused_from: str | None = None
    """The failed study whose noisy cells leave again."""
    origins: dict[str, str] = Field(default_factory=dict)
    """For each column whose noisy cells were reused, the uid of the study that drew them."""


class Calibrated(Frozen):
    """What a joint study's bound was measured on."""

    method: str
    settings: dict[str, Any]
    kinds: dict[str, Kind]
    sensitive: tuple[str, ...] = ()


def _to_format_2(record: dict[str, Any]) -> dict[str, Any]:
    """Format 1 kept a page's preview in place of the release's facts."""
    record = {key: value for key, value in record.items() if key != "audit_plan_sha256"}
    if sent := record.get("release"):
        preview, columns = sent["preview"], sent["preview"]["columns"]
        label = [preview["label"]] * preview["label_is_sensitive"]
        record["release"] = {
            "sha256": sent["sha256"],
            "mask": sent["mask"],
            "metrics": preview["figures"],
            "column_risks": [column["risk"] for column in columns],
            "kinds": {column["name"]: column["kind"] for column in columns},
            "sensitive": [column["name"] for column in columns if column["sensitive"]] + label,
        }
    return record


def _to_format_3(record: dict[str, Any]) -> dict[str, Any]:
    """Format 2 kept a second account of what the log holds."""
    gone = {
        "protocol",
        "key_holders",
        "counted",
        "masked_uploads",
        "requests",
        "exact_counts",
        "has_count_budget",
        "inherited_options",
    }
    return {key: value for key, value in record.items() if key not in gone} | {
        "terms": migrated_terms(record["terms"]),
        "retention_days": None,
        "given_options": record.get("inherited_options", {}) | record["given_options"],
        "warnings": (record.get("counted") or {}).get("warnings", ()),
    }


class Record(Migrating):
    migrations: ClassVar = {1: _to_format_2, 2: _to_format_3}

    format: Literal[3] = 3
    config: StudyConfig = Field(alias="terms")
    """As the party agreed to them."""
    given_options: dict[str, Any]
    table: Copy
    is_optional: bool = False
    """The study's rows then go on past the copy's, for the people whom the party lacks."""
    model_from_uid: str = ""
    predicts_everyone: bool = False
    """In a batch, for a party that held the label when the models were trained."""
    held_back: tuple[str, ...] = ()
    """In a batch, the models' columns that this party keeps out of predictions."""
    asked_about: int | None = None
    """In a batch, how many people the others asked about when this party agreed."""
    drawn_key: str = Field("", repr=False)
    key_holders: dict[str, str] = Field(default_factory=dict)
    """By seat, the fingerprint of each public key to which the study key was sealed."""
    secret: str = Field("", repr=False)
    label_bands: LabelBands | None = None
    kept_classes: tuple[str, ...] | None = None
    """Where some classes have too few matched people: those that are not pooled."""
    withheld: tuple[str, ...] = ()
    """The features that a joint study may not choose, as they have left before."""
    calibrated: Calibrated | None = None
    release_plan: ReleasePlan | None = None
    release: Sent | None = None
    policy: Policy = Policy()
    """The site policy that the options tighten to: the latest, until data leaves."""
    approvals: tuple[Approval, ...] = ()
    warnings: tuple[str, ...] = ()
    """For this party's own copy of the report."""
    ended: Ended | None = None
    erasure: Erasure = Erasure()
    retention_days: int | None = 90
    """Where the site policy sets none."""
    table_deleted: datetime | None = None
    is_published: bool = False
    merged_bound: float | None = None
    """As the report gave it."""
    output_folders: tuple[str, ...] = ()

    def least_class(self, people: int) -> int:
        """How many of the matched people a class must have, where rows leave."""
        # A stricter party is refused later, as the label's holders must all pool alike.
        own = least_crowd(max(self.options.max_risk or 1, DEFAULT_MAX_RISK))
        joint = max(own, least_crowd(self.config.max_joint_risk), int(RAREST_CLASS * people))
        return {"joint": joint, "plain": own}.get(self.config.kind, 1)

    @property
    def asked_options(self) -> PartyOptions:
        return PartyOptions.model_validate(self.given_options)

    @property
    def options(self) -> PartyOptions:
        copy = self.table
        return self.policy.tightened(self.asked_options, copy.all_columns, copy.label_name)

    @property
    def has_failed(self) -> bool:
        return self.ended is not None and self.ended.phase != "done"

    @property
    def key(self) -> StudyKey:
        return StudyKey(bytes.fromhex(self.drawn_key), bytes.fromhex(self.secret))
