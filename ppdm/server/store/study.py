"""One study as the database last saw it, and where its files are."""

from __future__ import annotations

import time
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from pathlib import Path

from ppdm.common.model.study_config import StudyConfig
from ppdm.common.protocol.steps import ENDED, Step, step_in, steps_before

ROW_BYTES = 4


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
    must_resend: bool
    """Its release, which the aggregator has lost."""
    has_refused: bool
    uploads: dict[str, bytes]
    """The SHA-256 of each committed upload, by its `Upload.key`."""


@dataclass(frozen=True)
class Study:
    uid: str
    config: StudyConfig
    phase: str
    round: int
    phase_since: float
    version: int
    key_id: bytes | None
    matched_rows: int
    attempts: int
    failure: str
    warning: str
    model_from_uid: str
    purged: bool
    published: bool
    participants: dict[str, Participant]
    folder: Path
    noise_secret: bytes = field(repr=False)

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

    @property
    def step(self) -> Step | None:
        """None once the study has ended."""
        return step_in(self.config.kind, self.phase)

    @property
    def due_upload(self) -> str | None:
        """The key of the upload that the present round takes."""
        return self.step.upload.key(self.round) if self.step and self.step.upload else None

    @property
    def is_overdue(self) -> bool:
        return self.config.deadline is not None and time.time() > self.config.deadline.timestamp()

    @property
    def leftovers(self) -> list[str]:
        """Patterns of the files that this phase, and so every later one, has no use for."""
        over = steps_before(self.config.kind, self.phase)
        patterns = [pattern for step in over for pattern in step.leftovers]
        if self.phase == "done":
            patterns += ["*.part"]
            patterns += ["release-*", "predictions*"] if self.purged else []
        elif self.has_ended:
            patterns = ["*"]
        return patterns

    def needs(self, file: str) -> bool:
        return not any(fnmatchcase(file, pattern) for pattern in self.leftovers)

    def missing(self, upload: str) -> list[str]:
        return [
            party
            for party, participant in self.participants.items()
            if upload not in participant.uploads
        ]

    def file_of(self, party: str, kind: str) -> Path:
        # By position: no name that a user chose becomes part of a path.
        return self.folder / f"{kind}-{self.participants[party].position}"

    def concerns(self, party: str, file: str) -> bool:
        """False for a file that is another party's alone."""
        position = file.rpartition("-")[2]
        return not position.isdecimal() or int(position) == self.participants[party].position

    @property
    def results_file(self) -> Path:
        return self.folder / "results.json"

    @property
    def earlier_results_file(self) -> Path:
        """For a batch: those of the study whose models score it."""
        return self.folder.with_name(self.model_from_uid) / self.results_file.name

    @property
    def erased_file(self) -> Path:
        """The places of the rows that were erased."""
        return self.folder / "erased"

    @property
    def erased_rows(self) -> int:
        return self.erased_file.stat().st_size // ROW_BYTES if self.erased_file.exists() else 0

    @property
    def predicted_file(self) -> Path:
        """From the first erasure on, the places of the rows that have predictions."""
        return self.folder / "predicted"

    @property
    def matching_file(self) -> Path:
        return self.folder / "matching.json"

    @property
    def mined_file(self) -> Path:
        return self.folder / "mined.json"

    @property
    def predictions_file(self) -> Path:
        return self.folder / "predictions"

    @property
    def masked_predictions_file(self) -> Path:
        return self.folder / "predictions.masked"
