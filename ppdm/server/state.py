"""A study's state as it is told to a party, or to the operator."""

from ppdm.common.protocol.status import phase_number
from ppdm.common.v1 import federation_pb2 as wire
from ppdm.server.members import Members
from ppdm.server.study import Study, Upload

UPLOAD_KINDS: dict[Upload, wire.UploadKind] = {
    "tokens": wire.UPLOAD_KIND_TOKENS,
    "release": wire.UPLOAD_KIND_RELEASE,
    "answers": wire.UPLOAD_KIND_AUDIT_ANSWERS,
}


def state_of(study: Study, members: Members, reader: str | None = None) -> wire.StudyState:
    parties = [
        wire.PartyState(
            name=party,
            certificate=members.certificate_of(party),
            committed=[
                kind for upload, kind in UPLOAD_KINDS.items() if upload in participant.uploads
            ],
            people=participant.people,
            holds_label=bool(participant.holds_label),
            declined_audit=bool(participant.declined_audit),
            allows_publishing=bool(participant.allows_publishing),
            release_sha256=participant.uploads.get("release") if party == reader else None,
        )
        for party, participant in study.participants.items()
    ]
    return wire.StudyState(
        uid=study.uid,
        terms=study.config.model_dump_json(),
        version=study.version,
        phase=phase_number(study.phase),
        parties=parties,
        sealed_key=study.participants[reader].sealed_key if reader else None,
        matched_rows=study.matched_rows,
        failure=study.failure,
        warnings=[study.warning] if study.warning else [],
        model_from_uid=study.model_from_uid,
        purged=bool(study.purged),
    )
