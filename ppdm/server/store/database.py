"""The server's state in SQLite, shared by the running server and the operator's commands."""

from __future__ import annotations

import logging
import sqlite3
import threading
import time
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, TypeVar, cast

from ppdm.common.basics.documents import refuse_newer
from ppdm.common.basics.integrity import Damaged
from ppdm.common.basics.scratch import is_scratch
from ppdm.server.store import checksum

log = logging.getLogger("ppdm.server")
log.addHandler(logging.NullHandler())

Result = TypeVar("Result")

_MAX_REMEMBERED = 1000
RESTORE = "Make a new folder from a backup, with `ppdm-server restore FILE --home NEW`."

# The plain journal leaves all that is committed in one file. A write-ahead log can be lost apart
# from it, does not work on network file systems, and needs room on the disk even to be read.
_PRAGMAS = ("journal_mode = TRUNCATE", "synchronous = FULL", "foreign_keys = ON")
_SCRATCH_PRAGMAS = ("journal_mode = MEMORY", "synchronous = OFF", "foreign_keys = ON")
_DAMAGE = ("SQLITE_CORRUPT", "SQLITE_NOTADB", "SQLITE_READONLY_DBMOVED", "SQLITE_IOERR_SHORT_READ")

# Entry n turns format n into n + 1. A released entry never changes.
MIGRATIONS = (
    """
    CREATE TABLE parties (
        name TEXT PRIMARY KEY,
        certificate BLOB NOT NULL,
        revoked INTEGER NOT NULL DEFAULT 0
    );
    CREATE TABLE invitations (
        secret_sha256 BLOB PRIMARY KEY,
        party TEXT NOT NULL,
        expires_at REAL NOT NULL,
        certificate BLOB
    );
    CREATE TABLE studies (
        uid TEXT PRIMARY KEY,
        name TEXT NOT NULL UNIQUE,
        terms TEXT NOT NULL,
        phase TEXT NOT NULL,
        phase_since REAL NOT NULL,
        version INTEGER NOT NULL DEFAULT 1,
        key_id BLOB,
        matched_rows INTEGER NOT NULL DEFAULT 0,
        attempts INTEGER NOT NULL DEFAULT 0,
        failure TEXT NOT NULL DEFAULT '',
        warning TEXT NOT NULL DEFAULT '',
        model_from_uid TEXT NOT NULL DEFAULT '',
        purged INTEGER NOT NULL DEFAULT 0
    );
    CREATE INDEX studies_by_phase ON studies (phase);
    CREATE TABLE seats (
        study TEXT NOT NULL REFERENCES studies,
        party TEXT NOT NULL,
        position INTEGER NOT NULL,
        sealed_key BLOB NOT NULL DEFAULT x'',
        key_check BLOB NOT NULL DEFAULT x'',
        people INTEGER NOT NULL DEFAULT 0,
        holds_label INTEGER NOT NULL DEFAULT 0,
        declined_audit INTEGER NOT NULL DEFAULT 0,
        allows_publishing INTEGER NOT NULL DEFAULT 0,
        PRIMARY KEY (study, party)
    );
    CREATE TABLE uploads (
        study TEXT NOT NULL,
        party TEXT NOT NULL,
        kind TEXT NOT NULL,
        sha256 BLOB NOT NULL,
        PRIMARY KEY (study, party, kind),
        FOREIGN KEY (study, party) REFERENCES seats
    );
    CREATE TABLE events (
        time TEXT NOT NULL,
        event TEXT NOT NULL,
        study TEXT,
        party TEXT
    );
    """,
    """
    ALTER TABLE parties ADD COLUMN protocol INTEGER NOT NULL DEFAULT 1;
    ALTER TABLE studies ADD COLUMN round INTEGER NOT NULL DEFAULT 0;
    ALTER TABLE seats ADD COLUMN must_resend INTEGER NOT NULL DEFAULT 0;
    CREATE TABLE checksum (value INTEGER NOT NULL);
    """,
    # As `migrated_terms` does at a party.
    """
    UPDATE studies SET terms = json_set(terms, '$.max_joint_risk', json(CASE
        WHEN json_extract(terms, '$.max_joint_risk') IS NULL THEN '1'
        WHEN json_extract(terms, '$.max_joint_risk') = 1 THEN '0.9999999999999999'
        ELSE printf('%!.17g', json_extract(terms, '$.max_joint_risk')) END));
    UPDATE studies SET phase = 'failed', round = 0, version = version + 1,
        phase_since = CAST(strftime('%s') AS REAL),
        failure = 'ppdm was upgraded while this study was under way. Open a new one: noisy cells '
            || 'that were released can be used again.'
        WHERE phase NOT IN ('done', 'failed', 'cancelled');
    ALTER TABLE seats ADD COLUMN has_refused INTEGER NOT NULL DEFAULT 0;
    CREATE INDEX events_by_study ON events (study, event);
    """,
)


class Database:
    """One connection, which threads take turns to use."""

    def __init__(self, path: Path, *, is_new: bool = False) -> None:
        self._path, self._lock = path, threading.RLock()
        self._connection = sqlite3.connect(
            path, timeout=30, isolation_level=None, check_same_thread=False
        )
        self._connection.row_factory = sqlite3.Row
        self._stamp, self._version, self._checked_at = (0, 0), 0, 0
        self._remembered: dict[Hashable, Any] = {}
        self._committed_events: list[dict[str, str | None]] = []
        try:
            with self._naming_damage():
                refuse_newer(f"The server folder {path.parent}", self._format(), len(MIGRATIONS))
                if not is_new:
                    self.check()
                for pragma in _SCRATCH_PRAGMAS if is_scratch(path) else _PRAGMAS:
                    self._connection.execute(f"PRAGMA {pragma}")
                if self._format() < len(MIGRATIONS) or self._stored_checksum() is None:
                    self._migrate()
                checksum.keep_current(self._connection)
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        with self._lock:
            self._connection.close()

    def run(self, sql: str, *values: Any) -> list[sqlite3.Row]:
        with self._lock, self._naming_damage():
            return self._connection.execute(sql, values).fetchall()

    def remembered(self, key: Hashable, read: Callable[[], Result]) -> Result:
        """What `read` gives, kept until any process changes the database. Nobody may alter it.

        Every change wakes all waiting parties, who would each read the same rows.
        """
        asked_at = time.monotonic_ns()
        with self._lock:
            if self._connection.in_transaction:  # Its changes may yet be undone.
                return read()
            if self._checked_at <= asked_at:  # One check serves all who queued before it.
                now, self._version = time.monotonic_ns(), self.run("PRAGMA data_version")[0][0]
                self._checked_at = now
            stamp = self._version, self._connection.total_changes
            if stamp != self._stamp or len(self._remembered) > _MAX_REMEMBERED:
                self._stamp, self._remembered = stamp, {}
            if key not in self._remembered:
                self._remembered[key] = read()
            return cast(Result, self._remembered[key])

    def check(self) -> None:
        """Raise if a page is broken, or a row is not as it was written."""
        with self.transaction(writes=False):
            if self._format() == 0:
                raise Damaged(self._path, "is empty", RESTORE)
            stored = self._stored_checksum()
            try:
                is_sound = self.run("PRAGMA integrity_check(1)")[0][0] == "ok" and (
                    stored is None or stored == checksum.computed(self._connection)
                )
            except (sqlite3.OperationalError, UnicodeError) as error:
                if getattr(error, "sqlite_errorname", "SQLITE_ERROR") != "SQLITE_ERROR":
                    raise
                is_sound = False  # Such as text that is no longer UTF-8.
            if not is_sound:
                raise Damaged(self._path, "is damaged, or was edited by hand", RESTORE)

    @contextmanager
    def transaction(self, *, writes: bool = True) -> Iterator[None]:
        """All or nothing. One inside another joins it."""
        with self._lock, self._naming_damage():
            if self._connection.in_transaction:
                yield
                return
            self._connection.execute("BEGIN IMMEDIATE" if writes else "BEGIN")
            try:
                yield
                self._connection.commit()
                for fields in self._committed_events:
                    log.info("%s", fields.pop("event"), extra={"fields": fields})
            finally:
                self._committed_events.clear()
                self._connection.rollback()

    def record(self, event: str, *, study: str | None = None, party: str | None = None) -> None:
        """Add to the event trail, which names studies and parties and never a person."""
        now = datetime.now(UTC).isoformat(timespec="seconds")
        with self.transaction():
            self.run("INSERT INTO events VALUES (?, ?, ?, ?)", now, event, study, party)
            self._committed_events.append({"event": event, "study": study, "party": party})

    def events(self, study: str | None = None) -> list[dict[str, str]]:
        rows = self.run(
            "SELECT * FROM events WHERE ? IS NULL OR study = ? ORDER BY rowid", study, study
        )
        return [{key: value for key, value in dict(row).items() if value} for row in rows]

    @contextmanager
    def _naming_damage(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.DatabaseError as error:
            name = getattr(error, "sqlite_errorname", "")
            if not self._path.exists() or not self._path.stat().st_size:
                if name in ("SQLITE_ERROR", *_DAMAGE):
                    raise Damaged(self._path, "is missing or empty", RESTORE) from None
            elif name.startswith(_DAMAGE):
                raise Damaged(self._path, remedy=RESTORE) from None
            raise

    def _stored_checksum(self) -> int | None:
        rows = self.run("SELECT value FROM checksum") if self._format() > 1 else []
        return int(rows[0][0]) if rows else None

    def _format(self) -> int:
        return int(self.run("PRAGMA user_version")[0][0])

    def _migrate(self) -> None:
        with self.transaction():
            for script in MIGRATIONS[self._format() :]:
                for statement in script.split(";"):
                    self.run(statement)
            self.run("DELETE FROM checksum")
            self.run("INSERT INTO checksum VALUES (?)", checksum.computed(self._connection))
            self.run(f"PRAGMA user_version = {len(MIGRATIONS)}")
