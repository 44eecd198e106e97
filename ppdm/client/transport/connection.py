"""The aggregator's calls, as a party makes them. Every reply is checked before it is used."""

from __future__ import annotations

import io
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, suppress
from itertools import count, islice
from pathlib import Path
from typing import BinaryIO

import grpc

from ppdm.client.store.home import ClientHome
from ppdm.client.transport.joining import redate_certificate
from ppdm.client.transport.pacing import paced_chunks
from ppdm.client.transport.proxy import Route
from ppdm.client.transport.retries import Retries
from ppdm.common.basics import limits, progress
from ppdm.common.basics.errors import NotAccepted
from ppdm.common.basics.versions import PROTOCOL
from ppdm.common.model.study_config import StudyConfig
from ppdm.common.model.study_names import batch_name, check_any_name
from ppdm.common.protocol import certificates
from ppdm.common.protocol.greeting import GREETING, refuse_other_protocol
from ppdm.common.protocol.steps import ENDED, phase_of, step_in
from ppdm.common.v1 import federation_pb2 as wire
from ppdm.common.v1 import federation_pb2_grpc as stubs

_CALL_SECONDS = 30
# A transfer that takes longer is taken up again where it stopped, so this only ends stalls.
_TRANSFER_SECONDS = 90
_MAX_STUDIES = 100_000
_ERASED_AT_ONCE = 200_000
_Request = wire.GetStudyRequest | wire.OfferKeyRequest | wire.StudyRequest | wire.ChoiceRequest


class Connection(AbstractContextManager["Connection"]):
    def __init__(self, home: ClientHome) -> None:
        home.check_credentials()
        if certificates.is_not_yet_valid(home.certificate):
            redate_certificate(home)
        self.home, self.route = home, route_of(home)
        self._open_channel()
        self.retries = Retries(self.route)

    def __exit__(self, *error: object) -> None:
        self._channel.close()

    def renew(self) -> None:
        reply = self.retries.run(
            lambda: self._stub.Renew(wire.RenewRequest(), _CALL_SECONDS, GREETING)
        )
        self.home.replace_certificate(reply.certificate)

    def renew_if_due(self) -> None:
        if certificates.is_due_for_renewal(self.home.certificate):
            self.renew()
            progress.note("This party's certificate was renewed.")

    def studies(self, known_versions: Mapping[str, int] | None = None) -> list[wire.StudyState]:
        """Given the running studies' versions by uid, this waits a while for a change in those."""
        watch = known_versions is not None
        request = wire.ListStudiesRequest(watch=watch, known_versions=known_versions)

        def listed() -> list[wire.StudyState]:
            replies = self._stub.ListStudies(request, _CALL_SECONDS, GREETING)
            return list(islice(replies, _MAX_STUDIES))

        return [self._checked(state, None) for state in self.retries.run(listed)]

    def study(self, name: str, known_version: int = 0) -> wire.StudyState:
        """With the version that it has, this waits a while for a newer one."""
        request = wire.GetStudyRequest(study=check_any_name(name), known_version=known_version)
        return self._call("GetStudy", request)

    def open_batch(self, study: str, batch: str) -> wire.StudyState:
        name, request = batch_name(study, batch), wire.OpenBatchRequest(study=study, batch=batch)
        state = self.retries.run(lambda: self._stub.OpenBatch(request, _CALL_SECONDS, GREETING))
        return self._checked(state, name)

    def offer_key(self, name: str, key_id: bytes, sealed: Mapping[str, bytes]) -> wire.StudyState:
        request = wire.OfferKeyRequest(study=name, key_id=key_id, sealed_keys=sealed)
        return self._call("OfferKey", request)

    def decline_audit(self, name: str) -> wire.StudyState:
        return self._call("DeclineAudit", wire.StudyRequest(study=name))

    def allow_publishing(self, name: str, allows: bool) -> wire.StudyState:
        return self._call("AllowPublish", wire.ChoiceRequest(study=name, withdrawn=not allows))

    def refuse(self, name: str, refuses: bool) -> wire.StudyState:
        return self._call("Refuse", wire.ChoiceRequest(study=name, withdrawn=not refuses))

    def erase(self, name: str, rows: Sequence[int]) -> wire.StudyState:
        """At least one call, as a study that has no rows yet must hear of it too."""
        for start in range(0, len(rows) or 1, _ERASED_AT_ONCE):
            request = wire.EraseRequest(study=name, rows=rows[start : start + _ERASED_AT_ONCE])
            state = self.retries.run(
                lambda: self._stub.Erase(request, _TRANSFER_SECONDS, GREETING)  # noqa: B023
            )
        return self._checked(state, name)

    def upload(
        self, name: str, kind: wire.UploadKind, path: Path, commit: wire.Commit, round: int = 0
    ) -> wire.StudyState:
        size, furthest = path.stat().st_size, 0
        header = wire.UploadHeader(
            study=name, kind=kind, size=size, sha256=commit.sha256, round=round
        )

        def drain() -> None:
            with suppress(grpc.RpcError, ValueError):  # The upload's own call reports the fault.
                self._stub.GetUploadProgress(header, _CALL_SECONDS, GREETING)

        def parts(offset: int) -> Iterator[wire.UploadPart]:
            yield wire.UploadPart(header=header)
            with path.open("rb") as file:
                file.seek(offset)
                yield from (wire.UploadPart(chunk=chunk) for chunk in paced_chunks(file, drain))
            yield wire.UploadPart(commit=commit)

        def attempt() -> wire.StudyState:
            nonlocal furthest
            stored = min(
                self._stub.GetUploadProgress(header, _CALL_SECONDS, GREETING).stored_size, size
            )
            if stored > furthest:
                furthest = stored
                self.retries.made_progress()
            state: wire.StudyState = self._stub.Upload(parts(stored), _TRANSFER_SECONDS, GREETING)
            return state

        return self._checked(self.retries.run(attempt), name)

    def fetch(
        self,
        name: str,
        kind: wire.DownloadKind,
        most: int = limits.MAX_DOCUMENT_BYTES,
        round: int = 0,
    ) -> bytes:
        document = io.BytesIO()
        self.download(name, kind, document, most, round)
        return document.getvalue()

    def download(
        self, name: str, kind: wire.DownloadKind, into: BinaryIO, most: int, round: int = 0
    ) -> None:
        attempts = count()

        def attempt() -> None:
            if next(attempts):  # On a slow line, the last one's bytes would still be in the way.
                self._channel.close()
                self._open_channel()
            request = wire.DownloadRequest(study=name, kind=kind, offset=into.tell(), round=round)
            for chunk in self._stub.Download(request, _TRANSFER_SECONDS, GREETING):
                if chunk.offset != into.tell() or not 0 < len(chunk.data) <= most - chunk.offset:
                    raise NotAccepted("The server sent more than it should, or out of order.")
                into.write(chunk.data)
                self.retries.made_progress()

        self.retries.run(attempt)

    def _open_channel(self) -> None:
        self._channel = self.route.channel(
            certificates.key_pem(self.home.key), certificates.pem(self.home.certificate)
        )
        self._stub = stubs.AggregatorStub(self._channel)

    def _call(self, method: str, request: _Request) -> wire.StudyState:
        state = self.retries.run(
            lambda: getattr(self._stub, method)(request, _CALL_SECONDS, GREETING)
        )
        return self._checked(state, request.study)

    def _checked(self, state: wire.StudyState, name: str | None) -> wire.StudyState:
        refuse_other_protocol(PROTOCOL, state.protocol or 1)
        config = config_of(state)
        step = step_in(config.kind, phase_of(state))
        is_sound = (
            re.fullmatch(r"[0-9a-f]{32}", state.uid)  # It names a folder.
            and re.fullmatch(r"([0-9a-f]{32})?", state.model_from_uid)
            and bool(state.model_from_uid) == bool(config.model_from)
            and name in (None, config.name)
            and (state.round < step.rounds if step else phase_of(state) in ENDED)
            and tuple(party.name for party in state.parties) == config.seats
            and self.home.party in config.seats
        )
        if not is_sound:
            raise NotAccepted("The server's account of the study is not sound. Tell its operator.")
        return state


def route_of(home: ClientHome) -> Route:
    destination = home.membership.destination
    return Route(destination.host, destination.port, home.authority, home.membership.proxy)


def config_of(state: wire.StudyState) -> StudyConfig:
    return StudyConfig.from_json(state.terms, "The server's copy of the study file")
