"""The gRPC handlers. They only translate; guard.py has admitted each call before it gets here."""

from __future__ import annotations

import time
from collections.abc import Iterator
from itertools import chain, repeat

from ppdm.common.basics import limits
from ppdm.common.basics.errors import InputError
from ppdm.common.basics.versions import PROTOCOL
from ppdm.common.protocol.greeting import refuse_other_protocol
from ppdm.common.v1 import federation_pb2 as wire
from ppdm.common.v1 import federation_pb2_grpc as stubs
from ppdm.server.engine.batches import open_batch
from ppdm.server.engine.coordinator import Coordinator
from ppdm.server.engine.erasure import erase
from ppdm.server.engine.repair import serving
from ppdm.server.engine.state import state_of
from ppdm.server.membership.members import Members
from ppdm.server.rpc.downloads import open_download
from ppdm.server.rpc.guard import Context, certificate_of, protocol_of
from ppdm.server.rpc.metrics import Metrics
from ppdm.server.rpc.uploads import Uploads
from ppdm.server.store.home import ServerHome
from ppdm.server.store.studies import NO_BATCH, RUNNING, Studies
from ppdm.server.store.study import Study

_LONGEST_WAIT_SECONDS = 20
_SMALL_CHUNK_BYTES = 2**16


class EnrolmentService(stubs.EnrolmentServicer):
    def __init__(self, home: ServerHome) -> None:
        self._db, self._members, self._studies = home.database, Members(home), Studies(home)

    def Enrol(self, request: wire.EnrolRequest, context: Context) -> wire.Credentials:
        refuse_other_protocol(protocol_of(context), PROTOCOL)
        if request.signing_request and not request.invitation_secret:
            return wire.Credentials(certificate=self._members.redate(request.signing_request))
        with self._db.transaction():
            party, certificate, is_new = self._members.enrol(
                request.invitation_secret, request.signing_request
            )
            self._members.note_protocol(party, PROTOCOL)
            if is_new:
                self._studies.restart_key_exchange(party)
        return wire.Credentials(certificate=certificate)


class AggregatorService(stubs.AggregatorServicer):
    def __init__(self, home: ServerHome, coordinator: Coordinator, metrics: Metrics) -> None:
        self._members, self._studies, self._uploads = Members(home), Studies(home), Uploads(home)
        self._home, self._coordinator, self._metrics = home, coordinator, metrics

    def Renew(self, request: wire.RenewRequest, context: Context) -> wire.Credentials:
        return wire.Credentials(certificate=self._members.renew(certificate_of(context)))

    def ListStudies(
        self, request: wire.ListStudiesRequest, context: Context
    ) -> Iterator[wire.StudyState]:
        if request.watch:
            studies = self._watched(dict(request.known_versions), context)
        else:
            listed = f"({NO_BATCH} OR {RUNNING})"
            studies = self._studies.of_party(self._caller(context), listed)
        for study in studies:
            yield state_of(study, self._members, self._caller(context))

    def GetStudy(self, request: wire.GetStudyRequest, context: Context) -> wire.StudyState:
        give_up, seen = time.monotonic() + _LONGEST_WAIT_SECONDS, -1
        while True:
            study, party = self._participant(request.study, context)
            is_over = time.monotonic() > give_up or self._coordinator.stopping.is_set()
            if study.version != request.known_version or is_over or not context.is_active():
                return state_of(study, self._members, party)
            seen = self._coordinator.wait_for_change(seen)

    def OfferKey(self, request: wire.OfferKeyRequest, context: Context) -> wire.StudyState:
        study, party = self._participant(request.study, context)
        self._studies.offer_key(study, party, request.key_id, request.sealed_keys)
        return self._changed(study, party)

    def GetUploadProgress(self, header: wire.UploadHeader, context: Context) -> wire.UploadProgress:
        study, party = self._participant(header.study, context)
        with serving(self._home, study, party):
            incoming = self._uploads.expect(study, party, header)
        return wire.UploadProgress(stored_size=incoming.stored_size())

    def Upload(self, parts: Iterator[wire.UploadPart], context: Context) -> wire.StudyState:
        first = next(parts, wire.UploadPart())
        if not first.HasField("header"):
            raise InputError("An upload starts with its header.")
        study, party = self._participant(first.header.study, context)
        with serving(self._home, study, party):
            incoming = self._uploads.expect(study, party, first.header)
        for part in parts:
            self._caller(context)
            if part.HasField("commit"):
                with serving(self._home, self._studies.with_uid(study.uid), party):
                    self._uploads.commit(incoming, part.commit)
                return self._changed(study, party)
            self._uploads.append(incoming, part.chunk)
            self._metrics.received_bytes.inc(len(part.chunk.data))
        # An aborted stream can end just like a complete one.
        raise InputError("The upload ended without its commit, so it does not count.")

    def Download(self, request: wire.DownloadRequest, context: Context) -> Iterator[wire.Chunk]:
        study, party = self._participant(request.study, context)
        with serving(self._home, study, party):
            source = open_download(study, party, request)
        with source:
            offset = source.seek(min(request.offset, source.seek(0, 2)))
            # Small ones first, so that even a very slow line gets some through whole.
            sizes = chain(repeat(_SMALL_CHUNK_BYTES, 64), repeat(limits.CHUNK_BYTES))
            while data := source.read(next(sizes)):
                self._caller(context)
                yield wire.Chunk(offset=offset, data=data)
                offset += len(data)

    def DeclineAudit(self, request: wire.StudyRequest, context: Context) -> wire.StudyState:
        study, party = self._participant(request.study, context)
        self._studies.set_choice(study, party, "declined_audit")
        return self._changed(study, party)

    def AllowPublish(self, request: wire.ChoiceRequest, context: Context) -> wire.StudyState:
        study, party = self._participant(request.study, context)
        self._studies.set_choice(study, party, "allows_publishing", not request.withdrawn)
        return self._changed(study, party)

    def Refuse(self, request: wire.ChoiceRequest, context: Context) -> wire.StudyState:
        study, party = self._participant(request.study, context)
        self._studies.set_choice(study, party, "has_refused", not request.withdrawn)
        return self._changed(study, party)

    def Erase(self, request: wire.EraseRequest, context: Context) -> wire.StudyState:
        study, party = self._participant(request.study, context)
        with serving(self._home, study, party):
            erase(self._studies, study, party, request.rows)
        return self._changed(study, party)

    def OpenBatch(self, request: wire.OpenBatchRequest, context: Context) -> wire.StudyState:
        study, party = self._participant(request.study, context)
        with serving(self._home, study, party):
            batch = open_batch(self._home, study, request.batch, party)
        return self._changed(batch, party)

    def _watched(self, known: dict[str, int], context: Context) -> list[Study]:
        give_up, seen = time.monotonic() + _LONGEST_WAIT_SECONDS, -1
        while True:
            running = self._studies.of_party(self._caller(context), RUNNING)
            is_over = time.monotonic() > give_up or self._coordinator.stopping.is_set()
            if {s.uid: s.version for s in running} != known or is_over or not context.is_active():
                return running
            seen = self._coordinator.wait_for_change(seen)

    def _caller(self, context: Context) -> str:
        """Asked again at every turn of a long call, so that revoking a party ends it."""
        return self._members.identify(certificate_of(context))

    def _participant(self, name: str, context: Context) -> tuple[Study, str]:
        party = self._caller(context)
        return self._studies.for_party(name, party), party

    def _changed(self, study: Study, party: str) -> wire.StudyState:
        self._coordinator.announce()
        return state_of(self._studies.with_uid(study.uid), self._members, party)
