"""Write record.json, and record.html: two pages to attach to an impact assessment."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection
from pathlib import Path

from ppdm.client.governance.policy import in_toml
from ppdm.client.governance.retention import policy_or_none
from ppdm.client.governance.study_record import StudyRecord, record_of
from ppdm.client.store.home import ClientHome
from ppdm.client.store.workspace import Workspace
from ppdm.common.basics.files import write_atomically
from ppdm.common.model.metrics import Report
from ppdm.common.v1 import federation_pb2 as wire
from ppdm.report.pages import render

_MAX_UPLOADS_SHOWN = 9


def file_record(home: ClientHome, state: wire.StudyState, report: Report | None, out: Path) -> None:
    """For a study that has ended, if this folder took part in it."""
    workspace, place = Workspace(home.path, state.uid), home.membership.destination
    if workspace.exists and workspace.record.ended:
        today = policy_or_none(home.path)
        write_record(out, record_of(workspace, home.party, place.host, report, today))


def write_record(out: Path, record: StudyRecord) -> None:
    stayed = defaultdict(list)
    for column, reason in record.columns.stayed.items():
        stayed[reason].append(column)
    page = render(
        "record.html",
        r=record,
        stayed=stayed,
        measures={measure.name: measure for measure in record.measures},
        policy=[f"{key} = {in_toml(value)}" for key, value in record.policy.items()],
        uploads=record.sent[:_MAX_UPLOADS_SHOWN],
        fitted=fitted,
    )
    out.mkdir(parents=True, exist_ok=True)
    write_atomically(out / "record.html", page.encode())
    write_atomically(out / "record.json", f"{record.model_dump_json(indent=2)}\n".encode())


def fitted(names: Collection[str], room: int = 240, between: str = ", ") -> str:
    """As many as fit in so many characters, so that the page stays two sheets long."""
    shown: list[str] = []
    for name in names:
        name = name if len(name) <= room // 2 else f"{name[: room // 2 - 1]}…"
        if shown and len(between.join([*shown, name])) > room:
            return f"{between.join(shown)} and {len(names) - len(shown):,} more (see record.json)"
        shown.append(name)
    return between.join(shown)
