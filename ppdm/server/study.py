"""One study as the database last saw it, and where its files are."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from ppdm.common.model.study_config import StudyConfig
from ppdm.common.protocol.status import ENDED, Phase

Upload = Literal["tokens", "release", "answers"]

UPLOAD_OF_PHASE: dict[Phase, Upload] = {
    "aligning": "tokens",
    "releasing": "release",
    "auditing": "answers",
}


@dataclass(frozen=True)
class Participant:
    """A party's place in a study."""

    party: str
    position: int
    sealed_key: bytes
    key_check: bytes
    people: int
    holds_label: bool
    declined_audit: bool
    allows_publishing: bool
    uploads: dict[Upload, bytes]
    """The SHA-256 of each committed upload."""


@dataclass(frozen=True)
class Study:
    uid: str
    config: StudyConfig
    phase: Phase
    phase_since: float
    version: int
    key_id: bytes | None
    matched_rows: int
    attempts: int
    failure: str
    warning: str
    model_from_uid: str
    purged: bool
    participants: dict[str, Participant]
    folder: Path

    @property
    def name(self) -> str:
        return self.config.name

    @property
    def has_ended(self) -> bool:
        return self.phase in ENDED

    @property
    def label_holders(self) -> list[str]:
        return [
            party for party, participant in self.participants.items() if participant.holds_label
        ]

    def missing(self, upload: Upload) -> list[str]:
        return [
            party
            for party, participant in self.participants.items()
            if upload not in participant.uploads
        ]

    def file_of(self, party: str, kind: Upload | Literal["matches"]) -> Path:
        # By position: no name that a user chose becomes part of a path.
        return self.folder / f"{kind}-{self.participants[party].position}"

    @property
    def results_file(self) -> Path:
        return self.folder / "results.json"

    @property
    def mined_file(self) -> Path:
        return self.folder / "mined.json"

    @property
    def predictions_file(self) -> Path:
        return self.folder / "predictions"
