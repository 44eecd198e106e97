"""Show the party's log in words."""

from collections.abc import Sequence

from ppdm.client.ledger import Entry
from ppdm.terminal.running import say


def show_log(entries: Sequence[Entry]) -> None:
    if not entries:
        say("Nothing has left yet.")
    for entry in entries:
        say(f"{entry.time:%Y-%m-%d %H:%M:%S} UTC  {entry.study}: {entry.sent}")
        details = entry.model_dump(
            exclude={"time", "study", "study_uid", "sent"}, exclude_none=True
        )
        if entry.risk:
            details["risk"] = entry.risk.model_dump(include={"linkage", "interval"})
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
