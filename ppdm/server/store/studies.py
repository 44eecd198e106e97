"""Every change to a study's stored state."""

from __future__ import annotations

import secrets
import shutil
import sqlite3
import time
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, Literal

from ppdm.common.basics.errors import InputError, NotAccepted, OutOfStep
from ppdm.common.basics.files import DIGESTS, checked_folder, discard, recorded_digests
from ppdm.common.basics.names import unknown
from ppdm.common.model.study_config import MATCHING_KEYS, StudyConfig
from ppdm.common.protocol.steps import ANSWERS, KINDS, PARTS, TOKENS
from ppdm.server.store.home import STUDIES, ServerHome
from ppdm.server.store.study import Participant, Study

RUNNING = "phase NOT IN ('done', 'failed', 'cancelled')"
NO_BATCH = "name NOT LIKE '%/%'"
Choice = Literal["declined_audit", "allows_publishing", "has_refused"]


class NoSuchStudy(NotAccepted):
    """Also for a study that does not list the caller, who must not learn that it exists."""


class Studies:
    def __init__(self, home: ServerHome) -> None:
        self._db, self._root, self._home = home.database, home.path / STUDIES, home

    def where(self, condition: str = "1", *values: Any) -> list[Study]:
        def read() -> list[Study]:
            with self._db.transaction(writes=False):
                query = f"SELECT * FROM studies WHERE {condition} ORDER BY rowid"
                return [self._study(dict(row)) for row in self._db.run(query, *values)]

        return list(self._db.remembered(("studies", condition, values), read))

    def named(self, name: str) -> Study:
        if found := self.where("name = ?", name):
            return found[0]
        raise unknown(
            "study",
            name,
            [row[0] for row in self._db.run(f"SELECT name FROM studies WHERE {NO_BATCH}")],
        )

    def with_uid(self, uid: str) -> Study:
        return self.where("uid = ?", uid)[0]

    def of_party(self, party: str, condition: str = "1") -> list[Study]:
        seated = "uid IN (SELECT study FROM seats WHERE party = ?)"
        return self.where(f"{seated} AND {condition}", party)

    def ended_batches(self, name: str) -> list[str]:
        scored = f"model_from_uid = ? AND NOT ({NO_BATCH} OR {RUNNING})"
        return [batch.name for batch in self.where(scored, self.named(name).uid)]

    def for_party(self, name: str, party: str) -> Study:
        found = self.where("name = ?", name)
        if not found or party not in found[0].participants:
            raise NoSuchStudy(
                f"There is no study {name[:80]!r} that lists {party}. "
                "`ppdm-client status` shows those that do."
            )
        return found[0]

    def open(self, config: StudyConfig, model_from_uid: str = "") -> Study:
        _refuse_past_deadline(config)
        uid = secrets.token_hex(16)
        with self._db.transaction():
            if self.where("name = ?", config.name):
                raise InputError(
                    f"The study {config.name!r} exists already. Give the new one another name, "
                    "or change this one's deadline or matching with --amend."
                )
            self._db.run(
                "INSERT INTO studies (uid, name, terms, phase, phase_since, model_from_uid) "
                "VALUES (?, ?, ?, ?, ?, ?)",
                *(uid, config.name, config.model_dump_json(), KINDS[config.kind][0].phase),
                *(time.time(), model_from_uid),
            )
            for position, party in enumerate(config.seats):
                self._db.run(
                    "INSERT INTO seats (study, party, position) VALUES (?, ?, ?)",
                    *(uid, party, position),
                )
            checked_folder(self._root / uid)
            self._db.record("opened", study=config.name)
        return self.with_uid(uid)

    def amend(self, config: StudyConfig) -> Study:
        with self._db.transaction():
            study = self.named(config.name)
            changed = [key for key, old in study.config if old != getattr(config, key)]
            if others := [key for key in changed if key not in ("deadline", *MATCHING_KEYS)]:
                raise InputError(
                    f"Only the deadline and the matching ({', '.join(MATCHING_KEYS)}) can be "
                    "amended, as parties have agreed to the rest, but the file also changes "
                    f"{', '.join(others)}. Open a new study for that."
                )
            if set(changed) & set(MATCHING_KEYS):
                self._match_again(study, config)
            else:
                self._running(config.name)
                _refuse_past_deadline(config)
                self._change(study, "deadline moved", terms=config.model_dump_json())
        return self.with_uid(study.uid)

    def _match_again(self, study: Study, config: StudyConfig) -> None:
        """From the start, even if it has failed. Each party has to agree to the new terms."""
        if study.phase != "failed":
            self._running(study.name)
        if senders := [
            p for p, own in study.participants.items() if {*own.uploads} - {TOKENS.name}
        ]:
            raise InputError(
                f"The matching can no longer be amended, as {', '.join(senders)} already sent rows "
                "or counts that rest on it. Open a new study."
            )
        _refuse_past_deadline(config)
        self._restart(study, None)
        fresh = {"round": 0, "matched_rows": 0, "attempts": 0, "failure": "", "warning": ""}
        fresh |= {"phase": "aligning", "phase_since": time.time(), "purged": False}
        self._change(study, "matching amended", None, terms=config.model_dump_json(), **fresh)
        self.tidy(replace(study, phase="failed"))
        checked_folder(study.folder)

    def cancel(self, name: str) -> None:
        with self._db.transaction():
            study = self._running(name)
            self.move(study, "cancelled", failure="The operator cancelled the study.")
        self.tidy(self.with_uid(study.uid))

    def purge(self, name: str) -> None:
        """Delete all that is about single people. The report and the trees stay."""
        study = self.named(name)
        if not study.has_ended:
            raise InputError(f"{name!r} is still running. Let it finish, or cancel it first.")
        if not study.purged:
            try:
                self._change(study, "purged", purged=True)
            except sqlite3.OperationalError:  # On a full disk, this is what makes the room.
                self.tidy(replace(study, purged=True))
                self._change(study, "purged", purged=True)
        self.tidy(self.with_uid(study.uid))

    def move(self, study: Study, phase: str, round: int = 0, **columns: Any) -> None:
        """Go on from `study` as it was read, unless `cancel` or a new key has come since."""
        with self._db.transaction():
            now = self.with_uid(study.uid)
            if (now.phase, now.round, now.key_id) == (study.phase, study.round, study.key_id):
                columns |= {"phase": phase, "round": round, "phase_since": time.time()}
                self._change(study, phase, attempts=0, **columns)

    def count_attempts(self, study: Study, attempts: int) -> None:
        self._db.run("UPDATE studies SET attempts = ? WHERE uid = ?", attempts, study.uid)

    def offer_key(
        self, study: Study, party: str, key_id: bytes, sealed: Mapping[str, bytes]
    ) -> None:
        sizes = [len(key_id), *map(len, sealed.values())]
        if set(sealed) != set(study.participants) or not all(16 <= size <= 256 for size in sizes):
            raise InputError("A key offer needs the key's name and a sealed copy for each party.")
        with self._db.transaction():
            study = self.with_uid(study.uid)
            if study.key_id is None and not study.has_ended:
                for name, copy in sealed.items():
                    self._update_participant(study, name, sealed_key=copy)
                self._change(study, "key offered", party, key_id=key_id)

    def restart_key_exchange(self, party: str) -> None:
        """A party has a new private key, so it cannot open what was sealed to the old one."""
        with self._db.transaction():
            for study in self.of_party(party):
                if study.phase == "aligning":
                    self._restart(study, party)

    def withdraw(self, study: Study, party: str) -> str:
        """A party takes back some of its people. The result is the study's phase afterwards."""
        with self._db.transaction():
            study = self.with_uid(study.uid)
            if study.phase == "aligning":
                if study.participants[party].uploads:
                    self._restart(study, party)
                    discard(study.file_of(party, "tokens"))
            elif not study.has_ended:
                failure = f"{party} had to erase people who are in this study. Open a new one."
                self.move(study, "failed", failure=failure)
            return self.with_uid(study.uid).phase

    def note(self, study: Study, event: str, party: str) -> None:
        self._change(study, event, party)

    def accept(
        self, study: Study, party: str, upload: str, sha256: bytes, **participant: Any
    ) -> None:
        with self._db.transaction():
            self._db.run(
                "INSERT OR REPLACE INTO uploads VALUES (?, ?, ?, ?)",
                study.uid,
                party,
                upload,
                sha256,
            )
            if participant:
                self._update_participant(study, party, **participant)
            self._change(study, f"{upload} received", party)

    def ask_again(self, study: Study, party: str, upload: str) -> None:
        """For a damaged upload: the present round's, or else the party's release."""
        with self._db.transaction():
            if upload == study.due_upload:
                self._db.run(
                    "DELETE FROM uploads WHERE study = ? AND party = ? AND kind = ?",
                    *(study.uid, party, upload),
                )
            else:
                self._update_participant(study, party, must_resend=True)
            self._change(study, f"{upload} damaged, and asked for again", party)

    def set_choice(self, study: Study, party: str, choice: Choice, value: bool = True) -> None:
        with self._db.transaction():
            study = self.with_uid(study.uid)
            participant = study.participants[party]
            # After the audit, the same call declines to score the people without a label.
            upload = PARTS if study.phase == "scoring" else ANSWERS
            is_late = study.has_ended or upload.name in participant.uploads
            if choice == "declined_audit" and is_late:
                raise OutOfStep("It is too late to decline the audit.")
            if getattr(participant, choice) != value:
                self._update_participant(study, party, **{choice: value})
                self._change(study, "no longer " * (not value) + choice.replace("_", " "), party)

    def tidy(self, study: Study) -> None:
        """Delete the files that the study has no more use for."""
        stored = {path.name for path in study.folder.glob("*")} - {DIGESTS}
        for name in stored | set(recorded_digests(study.folder)):
            if not study.needs(name):
                discard(study.folder / name)
        if not study.needs(DIGESTS):
            shutil.rmtree(study.folder / DIGESTS, ignore_errors=True)

    def _restart(self, study: Study, party: str | None) -> None:
        self._db.run("DELETE FROM uploads WHERE study = ?", study.uid)
        for name in study.participants:
            self._update_participant(study, name, sealed_key=b"", people=0, holds_label=False)
        self._change(study, "ready for a key", party, key_id=None)

    def _running(self, name: str) -> Study:
        study = self.named(name)
        if study.has_ended:
            raise InputError(f"{name!r} has already ended: it is {study.phase}.")
        return study

    def _change(self, study: Study, event: str, party: str | None = None, **columns: Any) -> None:
        assignments = "".join(f", {column} = ?" for column in columns)
        with self._db.transaction():
            self._db.run(
                f"UPDATE studies SET version = version + 1{assignments} WHERE uid = ?",
                *(*columns.values(), study.uid),
            )
            self._db.record(event, study=study.name, party=party)

    def _update_participant(self, study: Study, party: str, **columns: Any) -> None:
        assignments = ", ".join(f"{column} = ?" for column in columns)
        self._db.run(
            f"UPDATE seats SET {assignments} WHERE study = ? AND party = ?",
            *(*columns.values(), study.uid, party),
        )

    def _study(self, row: dict[str, Any]) -> Study:
        uid = row["uid"]
        participants = {}
        for found in self._db.run("SELECT * FROM seats WHERE study = ? ORDER BY position", uid):
            fields = {key: value for key, value in dict(found).items() if key != "study"}
            participants[found["party"]] = Participant(**fields, uploads={})
        for party, kind, sha256 in self._db.run(
            "SELECT party, kind, sha256 FROM uploads WHERE study = ?", uid
        ):
            participants[party].uploads[kind] = sha256
        published = "SELECT 1 FROM events WHERE study = ? AND event = 'published'"
        row["published"] = bool(self._db.run(published, row.pop("name")))
        row["config"] = StudyConfig.model_validate_json(row.pop("terms"))
        return Study(
            **row,
            participants=participants,
            folder=self._root / uid,
            noise_secret=self._home.noise_secret,
        )


def _refuse_past_deadline(config: StudyConfig) -> None:
    if config.deadline and config.deadline.timestamp() <= time.time():
        raise InputError(f"The deadline, {config.deadline:%Y-%m-%d %H:%M:%S} UTC, has passed.")
