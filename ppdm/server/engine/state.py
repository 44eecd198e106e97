"""A study's state as it is told to a party, or to the operator."""

from ppdm.common.basics.errors import NotAccepted
from ppdm.common.basics.versions import PROTOCOL, json_for
from ppdm.common.model.study_config import StudyConfig
from ppdm.common.protocol.steps import KINDS, phase_number
from ppdm.common.v1 import federation_pb2 as wire
from ppdm.server.membership.members import Members
from ppdm.server.store.study import Study


def state_of(
    study: Study, members: Members, reader: str | None = None, protocol: int = PROTOCOL
) -> wire.StudyState:
    """`protocol` is the reader's."""
    needed, joined = study.config.protocol, members.certificates_and_protocols()
    standing = {party: joined.get(party, (b"", needed)) for party in study.participants}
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
            must_upgrade=not study.has_ended and standing[party][1] < needed,
        )
        for party, participant in study.participants.items()
    ]
    state = wire.StudyState(
        uid=study.uid,
        terms=json_for(protocol, study.config, exclude_defaults=True).decode(),
        version=study.version,
        phase=phase_number(study.phase),
        round=study.round,
        parties=parties,
        sealed_key=study.participants[reader].sealed_key if reader else None,
        matched_rows=study.matched_rows,
        failure=study.failure,
        warnings=[study.warning] if study.warning else [],
        model_from_uid=study.model_from_uid,
        # Release 1 would read an emptied prediction as the first class.
        purged=bool(study.purged) or (protocol < 2 and study.erased_rows > 0),
        erased_rows=study.erased_rows,
        protocol=PROTOCOL,
    )
    if protocol < needed:
        _reduce_to_a_notice(state, study)
    return state


def refuse_outdated(study: Study, protocol: int) -> None:
    if protocol < study.config.protocol:
        raise NotAccepted(_upgrade_notice(study))


def _reduce_to_a_notice(state: wire.StudyState, study: Study) -> None:
    """An older client refuses its whole list of studies if it cannot read one of them."""
    config = study.config
    bare = StudyConfig(name=config.name, label=config.label, parties=config.parties)
    state.terms = bare.model_dump_json(exclude_defaults=True)
    state.model_from_uid = ""
    state.warnings.append(_upgrade_notice(study))
    if not study.has_ended:
        state.phase = wire.PHASE_ALIGNING


def _upgrade_notice(study: Study) -> str:
    return (
        f"The study {study.name!r} needs a newer ppdm-client (protocol {study.config.protocol}). "
        "Upgrade ppdm at this party, and run the command again. Its folder and its other studies "
        "stay as they are."
    )
