"""A study's state as it is told to a party, or to the operator."""

from ppdm.common.basics.versions import PROTOCOL
from ppdm.common.protocol.steps import KINDS, phase_number
from ppdm.common.v1 import federation_pb2 as wire
from ppdm.server.membership.members import Members
from ppdm.server.steps.matching.matches import matched_people
from ppdm.server.store.study import Study


def state_of(study: Study, members: Members, reader: str | None = None) -> wire.StudyState:
    joined = members.certificates_and_protocols()
    standing = {party: joined.get(party, (b"", PROTOCOL)) for party in study.participants}
    present = study.step
    kinds = {
        step.upload.key(study.round if step == present else 0): step.upload.kind
        for step in KINDS[study.config.kind]
        if step.upload
    }
    parties = [
        wire.PartyState(
            name=party,
            certificate=standing[party][0],
            committed=[kind for key, kind in kinds.items() if key in participant.uploads],
            people=participant.people,
            holds_label=bool(participant.holds_label),
            declined_audit=bool(participant.declined_audit),
            allows_publishing=bool(participant.allows_publishing),
            release_sha256=participant.uploads.get("release") if party == reader else None,
            must_resend=bool(participant.must_resend) and not study.has_ended,
            has_refused=bool(participant.has_refused) and not study.has_ended,
            must_upgrade=not study.has_ended and standing[party][1] < PROTOCOL,
        )
        for party, participant in study.participants.items()
    ]
    return wire.StudyState(
        uid=study.uid,
        terms=study.config.model_dump_json(exclude_defaults=True),
        version=study.version,
        phase=phase_number(study.phase),
        round=study.round,
        parties=parties,
        sealed_key=study.participants[reader].sealed_key if reader else None,
        matched_rows=study.matched_rows,
        matched_people=matched_people(study),
        failure=study.failure,
        warnings=[study.warning] if study.warning else [],
        model_from_uid=study.model_from_uid,
        purged=bool(study.purged),
        published=study.published,
        erased_rows=study.erased_rows,
        protocol=PROTOCOL,
    )
