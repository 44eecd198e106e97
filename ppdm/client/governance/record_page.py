"""Write record.json, and record.html: two pages to attach to an impact assessment."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection
from pathlib import Path

from ppdm.client.governance.output_folders import remember_folder
from ppdm.client.governance.policy import in_toml
from ppdm.client.governance.study_record import StudyRecord, record_of
from ppdm.client.store.home import ClientHome
from ppdm.client.store.workspace import Workspace
from ppdm.common.basics import progress
from ppdm.common.basics.documents import load_document
from ppdm.common.basics.errors import InputError
from ppdm.common.basics.files import write_atomically
from ppdm.common.model.metrics import Report
from ppdm.common.v1 import federation_pb2 as wire
from ppdm.report.count_verdict import meaning_of
from ppdm.report.pages import render

_MAX_UPLOADS_SHOWN = 9


def file_record(home: ClientHome, state: wire.StudyState, report: Report | None, out: Path) -> None:
    """For a study that has ended, if this folder took part in it."""
    workspace, place = Workspace(home.path, state.uid), home.membership.destination
    if workspace.exists and workspace.record.ended:
        remember_folder(workspace, out)
        if report and report.joint_risk:
            workspace.update(merged_bound=report.joint_risk.bound)
        write_record(out, record_of(workspace, home.party, place.host))


def refresh_records(workspace: Workspace) -> None:
    """After an erasure, a deletion, a change of consent or a publication."""
    for out in map(Path, workspace.record.output_folders if workspace.exists else ()):
        try:
            old = load_document(StudyRecord, out / "record.json")
            new = record_of(workspace, old.party, old.aggregator)
        except (InputError, OSError):  # It was moved, or this is a batch.
            continue
        # Earlier releases stored the reported bound in this file alone.
        same = {key: getattr(old, key) for key in ("written", "log_sha256", "joint_risk")}
        if (old.study, old.sent[:1]) == (new.study, new.sent[:1]) and new.replace(**same) != old:
            try:
                write_record(out, new.replace(joint_risk=old.joint_risk))
            except OSError:
                progress.warn(f"The record in {out} is out of date, and could not be rewritten.")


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
        meaning_of=meaning_of,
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
