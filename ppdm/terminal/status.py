"""Show where studies stand, for a party or the operator."""

import json
from collections.abc import Sequence

from ppdm.common.protocol.status import PartyStatus, StudyStatus
from ppdm.terminal.running import say


def show_status(studies: Sequence[StudyStatus], *, as_json: bool, only_one: bool) -> None:
    if as_json:
        documents = [study.model_dump(mode="json") for study in studies]
        say(json.dumps(documents[0] if only_one else {"studies": documents}, indent=2))
        return
    if not studies:
        say("There are no studies yet.")
    for study in studies:
        say(f"{study.study}: {study.phase}. {study.summary}")
        facts = [
            study.matched_rows and f"Matched people: {study.matched_rows:,}",
            study.deadline and f"Deadline: {study.deadline:%Y-%m-%d %H:%M:%S} UTC",
            study.purged and "Its releases and predictions are purged.",
            *(f"Warning: {warning}" for warning in study.warnings),
            *(f"{name}: {_standing(party)}" for name, party in study.parties.items()),
        ]
        say("\n".join(f"  {fact}" for fact in facts if fact))


def _standing(party: PartyStatus) -> str:
    facts = [
        party.site_of and f"a site of {party.site_of}",
        not party.enrolled and "not enrolled",
        party.refused and "refused",
        party.must_upgrade and "must upgrade ppdm",
        f"submitted {party.people:,} people" if party.people else "has not submitted",
        party.holds_label and "holds the label",
        party.released and "released",
        party.audit and f"{party.audit} the audit",
        party.allows_publishing and "allows publishing",
    ]
    return ", ".join(fact for fact in facts if fact)
