"""Show the party's log in words."""

import json
from collections.abc import Sequence

from ppdm.client.governance.log import Entry, Ledger
from ppdm.terminal.running import say


def show_log(ledger: Ledger, *, as_json: bool) -> None:
    """All that can be read of it. A broken chain is then an error."""
    reading = ledger.read()
    if as_json:
        listed = [entry.model_dump(mode="json", exclude_none=True) for entry in reading.entries]
        chain = {"intact": not reading.fault, "fault": reading.fault, "sha256": reading.sha256}
        say(json.dumps({"entries": listed, "chain": chain}, indent=2))
    elif not reading.entries and not reading.fault:
        say("Nothing has left yet.")
    else:
        _show_entries(reading.entries)
        if not reading.fault:
            say(f"\nThe hash chain is intact. The log's SHA-256 is {reading.sha256}.")
    ledger.refuse_fault(reading)


def _show_entries(entries: Sequence[Entry]) -> None:
    for entry in entries:
        say(f"{entry.time:%Y-%m-%d %H:%M:%S} UTC  {entry.study}: {entry.sent}")
        details = entry.model_dump(
            exclude={"time", "study", "study_uid", "sent", "round", "request", "cost"},
            exclude_none=True,
        )
        if entry.cost and entry.cost.delta:
            details["delta"] = entry.cost.delta
        if entry.risk:
            details["risk"] = entry.risk.model_dump(include={"linkage", "interval", "disclosure"})
        for name, value in details.items():
            say(f"  {name.replace('_', ' '):<14}{_words(value)}")


def _words(value: object) -> str:
    if isinstance(value, dict):
        return ", ".join(f"{key} {_words(item)}" for key, item in value.items()) or "none"
    if isinstance(value, tuple):
        return ", ".join(value) or "none"
    if isinstance(value, bool):
        return "yes" if value else "no"
    return (
        "not measurable"
        if value is None
        else f"{value:.4g}"
        if isinstance(value, float)
        else str(value)
    )
