"""Where a study stands, as both `status` commands show it."""

from __future__ import annotations

from datetime import datetime
from typing import Literal

from ppdm.common.basics.frozen import Frozen
from ppdm.common.model.study_config import StudyConfig
from ppdm.common.protocol.steps import TOKENS, phase_of, step_in
from ppdm.common.v1 import federation_pb2 as wire


class PartyStatus(Frozen):
    site_of: str | None
    enrolled: bool
    people: int | None
    holds_label: bool
    released: bool
    audit: Literal["answered", "declined"] | None
    allows_publishing: bool
    must_upgrade: bool
    refused: bool


class StudyStatus(Frozen):
    study: str
    phase: str
    waiting_for: tuple[str, ...]
    summary: str
    matched_rows: int | None
    deadline: datetime | None
    failure: str | None
    warnings: tuple[str, ...]
    purged: bool
    parties: dict[str, PartyStatus]

    @classmethod
    def of(cls, state: wire.StudyState) -> StudyStatus:
        config, phase = StudyConfig.from_json(state.terms, "The study's terms"), phase_of(state)
        waiting_for, summary = _waiting(state, config)
        if refusing := [party.name for party in state.parties if party.has_refused]:
            summary = f"{', '.join(refusing)} refused to go on, and may yet come back. {summary}"
        return cls(
            study=config.name,
            phase=phase,
            waiting_for=waiting_for,
            summary=summary,
            matched_rows=state.matched_people or None,
            deadline=config.deadline,
            failure=state.failure or None,
            warnings=tuple(state.warnings),
            purged=state.purged,
            parties={party.name: _party_status(party, config) for party in state.parties},
        )


def _waiting(state: wire.StudyState, config: StudyConfig) -> tuple[tuple[str, ...], str]:
    step = step_in(config.kind, phase_of(state))
    if step is None:
        return (), state.failure or ("It is scored." if config.batch else "The report is ready.")
    if asked := tuple(party.name for party in state.parties if party.must_resend):
        return asked, f"Waiting for {', '.join(asked)} to submit again, as a release was damaged."
    late, task = [], ""
    if step.upload and not (step.optional and any(p.declined_audit for p in state.parties)):
        late = [party for party in state.parties if step.upload.kind not in party.committed]
        task = step.upload.task
    absent = [party for party in late if not party.certificate]
    if absent and step.upload == TOKENS:  # The study key cannot be sealed to them yet.
        late, task = absent, "to join"
    elif outdated := [party for party in late if party.must_upgrade]:
        late, task = outdated, "to upgrade ppdm"
    names = tuple(party.name for party in late)
    if names:
        return names, f"Waiting for {', '.join(names)} {task}."
    return (), f"The aggregator is {step.work}."


def _party_status(party: wire.PartyState, config: StudyConfig) -> PartyStatus:
    answered = wire.UPLOAD_KIND_AUDIT_ANSWERS in party.committed
    return PartyStatus(
        site_of=None if party.name in config.parties else config.party_of(party.name),
        enrolled=bool(party.certificate),
        people=party.people or None,
        holds_label=party.holds_label,
        released=wire.UPLOAD_KIND_RELEASE in party.committed,
        audit="answered" if answered else "declined" if party.declined_audit else None,
        allows_publishing=party.allows_publishing,
        must_upgrade=party.must_upgrade,
        refused=party.has_refused,
    )
