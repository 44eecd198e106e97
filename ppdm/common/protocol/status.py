"""Where a study stands, as both `status` commands show it."""

from __future__ import annotations

from datetime import datetime
from typing import Literal, get_args

from ppdm.common.basics.frozen import Frozen
from ppdm.common.model.study_config import StudyConfig
from ppdm.common.v1 import federation_pb2 as wire

Phase = Literal["aligning", "releasing", "mining", "auditing", "done", "failed", "cancelled"]
PHASES: tuple[Phase, ...] = get_args(Phase)
ENDED: tuple[Phase, ...] = ("done", "failed", "cancelled")

_AWAITED = {
    "aligning": (wire.UPLOAD_KIND_TOKENS, "to submit"),
    "releasing": (wire.UPLOAD_KIND_RELEASE, "to send a release"),
    "auditing": (wire.UPLOAD_KIND_AUDIT_ANSWERS, "to answer the audit"),
}
_AGGREGATOR_WORK = {"aligning": "matching people", "auditing": "counting the audit's answers"}


class PartyStatus(Frozen):
    enrolled: bool
    people: int | None
    holds_label: bool
    released: bool
    audit: Literal["answered", "declined"] | None
    allows_publishing: bool


class StudyStatus(Frozen):
    study: str
    phase: Phase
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
        waiting_for, summary = _waiting(state, phase)
        return cls(
            study=config.name,
            phase=phase,
            waiting_for=waiting_for,
            summary=summary,
            matched_rows=state.matched_rows or None,
            deadline=config.deadline,
            failure=state.failure or None,
            warnings=tuple(state.warnings),
            purged=state.purged,
            parties={party.name: _party_status(party) for party in state.parties},
        )


def phase_of(state: wire.StudyState) -> Phase:
    return PHASES[state.phase - 1]


def phase_number(phase: Phase) -> wire.Phase:
    return wire.Phase.Value(f"PHASE_{phase.upper()}")  # type: ignore[return-value]


def _waiting(state: wire.StudyState, phase: Phase) -> tuple[tuple[str, ...], str]:
    if phase in ENDED:
        return (), state.failure or "The report is ready."
    kind, task = _AWAITED.get(phase, (None, ""))
    late = [party for party in state.parties if kind and kind not in party.committed]
    if phase == "auditing" and any(party.declined_audit for party in state.parties):
        late = []
    absent = [party for party in late if not party.certificate]
    if absent and phase == "aligning":  # The study key cannot be sealed to them yet.
        late, task = absent, "to join"
    names = tuple(party.name for party in late)
    if names:
        return names, f"Waiting for {', '.join(names)} {task}."
    return (), f"The aggregator is {_AGGREGATOR_WORK.get(phase, 'mining')}."


def _party_status(party: wire.PartyState) -> PartyStatus:
    answered = wire.UPLOAD_KIND_AUDIT_ANSWERS in party.committed
    return PartyStatus(
        enrolled=bool(party.certificate),
        people=party.people or None,
        holds_label=party.holds_label,
        released=wire.UPLOAD_KIND_RELEASE in party.committed,
        audit="answered" if answered else "declined" if party.declined_audit else None,
        allows_publishing=party.allows_publishing,
    )
