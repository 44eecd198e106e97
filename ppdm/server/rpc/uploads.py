"""Uploads: stored chunk by chunk, checked whole, and counted only once they are committed."""

from __future__ import annotations

import threading
from collections import defaultdict
from dataclasses import dataclass, replace
from pathlib import Path

from ppdm.common.basics import limits
from ppdm.common.basics.errors import InputError, OutOfStep, Unreachable
from ppdm.common.basics.files import move, sha256_of, sync
from ppdm.common.protocol.steps import KINDS, RELEASE, TOKENS, Step
from ppdm.common.v1 import federation_pb2 as wire
from ppdm.server.steps.base import Columns, handler_of
from ppdm.server.store.home import ServerHome
from ppdm.server.store.studies import Studies
from ppdm.server.store.study import Study

_SHA256_BYTES = 32


@dataclass(frozen=True)
class Incoming:
    study: Study
    party: str
    step: Step
    kind: str
    """The upload's key, which names its step and round."""
    size: int
    sha256: bytes

    @property
    def is_committed(self) -> bool:
        return self._is_known and not self.is_resent

    @property
    def is_resent(self) -> bool:
        """In place of a release that was damaged here. Only the very same bytes are taken."""
        participant = self.study.participants[self.party]
        is_asked = participant.must_resend and not self.study.has_ended
        return is_asked and self.kind == RELEASE.name and self._is_known

    @property
    def _is_known(self) -> bool:
        return self.study.participants[self.party].uploads.get(self.kind) == self.sha256

    @property
    def target(self) -> Path:
        return self.study.file_of(self.party, self.kind)

    @property
    def partial(self) -> Path:
        # Named by its digest, so that a retry can only ever add to the same bytes.
        return self.target.with_name(f"{self.target.name}.{self.sha256.hex()}.part")

    def stored_size(self) -> int:
        if self.is_committed:
            return self.size
        try:
            return self.partial.stat().st_size
        except FileNotFoundError:
            return 0


class Uploads:
    def __init__(self, home: ServerHome) -> None:
        self._db, self._studies = home.database, Studies(home)
        # A stalled call and its retry can both be alive. One lock for each party that has called.
        self._locks: defaultdict[str, threading.Lock] = defaultdict(threading.Lock)

    def expect(self, study: Study, party: str, header: wire.UploadHeader) -> Incoming:
        """Refuse at once what could never be accepted."""
        if not header.kind or header.kind not in wire.UploadKind.values():
            raise InputError("There is no such kind of upload.")
        if len(header.sha256) != _SHA256_BYTES:
            raise InputError("An upload's header needs its kind, size and SHA-256 digest.")
        steps = KINDS[study.config.kind]
        step = next((s for s in steps if s.upload and s.upload.kind == header.kind), None)
        if step is None or step.upload is None:
            raise OutOfStep("This study has no step that takes such an upload.")
        kind = step.upload.key(header.round)
        incoming = Incoming(study, party, step, kind, header.size, header.sha256)
        if incoming.is_committed:
            return incoming
        _check_turn(study, incoming)
        most = handler_of(step).max_upload_bytes(study, party)
        if header.size > most:
            raise InputError(f"The {kind} upload is over the limit of {most:,} bytes.")
        return incoming

    def append(self, incoming: Incoming, chunk: wire.Chunk) -> None:
        end = chunk.offset + len(chunk.data)
        if not 0 < len(chunk.data) <= limits.CHUNK_BYTES or end > incoming.size:
            raise InputError("A chunk is empty, over 1 MiB, or past the size in its header.")
        with self._locks[incoming.party]:
            stored = incoming.stored_size()
            if chunk.offset > stored:
                raise OutOfStep("A chunk does not follow on from those that are stored.")
            if end <= stored:
                return
            _check_turn(self._studies.with_uid(incoming.study.uid), incoming)
            if stored == 0:  # Never two versions at once: noisy copies can be averaged.
                for other in incoming.target.parent.glob(f"{incoming.target.name}.*.part"):
                    other.unlink(missing_ok=True)
            with incoming.partial.open("ab") as file:
                file.write(chunk.data[stored - chunk.offset :])

    def commit(self, incoming: Incoming, commit: wire.Commit) -> None:
        if commit.sha256 != incoming.sha256:
            raise InputError("The commit names another digest than the header.")
        with self._locks[incoming.party]:
            study = self._studies.with_uid(incoming.study.uid)
            if replace(incoming, study=study).is_committed:
                return  # The first acknowledgement was lost.
            _check_turn(study, incoming)
            if incoming.stored_size() < incoming.size:
                raise OutOfStep("The commit came before the last chunk.")
            incoming.partial.touch()  # A party that no query concerns has nothing to send.
            try:
                participant = _validate(incoming, commit)
            except (InputError, Unreachable):
                incoming.partial.unlink(missing_ok=True)
                raise
            with incoming.partial.open("rb+") as file:
                sync(file, incoming.partial)
            with self._db.transaction():
                study = self._studies.with_uid(study.uid)
                _check_turn(study, incoming)
                if incoming.step.upload == TOKENS and commit.key_id != study.key_id:
                    raise OutOfStep("These tokens were made with another key than the study's.")
                move(incoming.partial, incoming.target)
                self._studies.accept(
                    study, incoming.party, incoming.kind, incoming.sha256, **participant
                )


def _check_turn(study: Study, incoming: Incoming) -> None:
    party, kind = incoming.party, incoming.kind
    if replace(incoming, study=study).is_resent:
        return
    if kind in study.participants[party].uploads:
        raise OutOfStep(f"{party} has already committed its {kind}, which cannot be replaced.")
    if study.due_upload != kind or study.key_id is None:
        raise OutOfStep(f"The study is {study.phase}, and takes no {kind} now.")


def _validate(incoming: Incoming, commit: wire.Commit) -> Columns:
    """What to note about the party."""
    path, study = incoming.partial, incoming.study
    if path.stat().st_size != incoming.size or sha256_of(path) != incoming.sha256:
        raise Unreachable("The stored bytes do not have the upload's digest. Send it again.")
    if incoming.is_resent:  # These bytes were checked when they first came.
        return {"must_resend": False}
    check = handler_of(incoming.step).check
    assert check is not None
    return check(path, commit, study, incoming.party) or {}
