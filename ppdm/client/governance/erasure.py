"""Erase people from a party's studies, here and at the aggregator.

The list of the erased, as pseudonyms, is stored first. All the rest follows from it and is safe to
repeat, so an erasure that was cut short goes on without the IDs.
"""

from __future__ import annotations

from contextlib import suppress
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ppdm.client.governance.exclusion import ERASED, ERASED_DIGITS, SCORED
from ppdm.client.governance.fingerprints import NOBODY, list_name, scored_at_home
from ppdm.client.governance.id_lists import by_digits, listed
from ppdm.client.governance.log import Entry, Ledger, has_sent_data
from ppdm.client.governance.output_folders import erase_from_outputs
from ppdm.client.governance.pseudonyms import People, Pseudonyms
from ppdm.client.governance.retention import delete_table, note_end
from ppdm.client.store.workspace import Workspace
from ppdm.client.transport.connection import Connection
from ppdm.common.basics.errors import InputError
from ppdm.common.data.blanking import blank_rows
from ppdm.common.data.no_record import NO_RECORD
from ppdm.common.data.table import Positions
from ppdm.common.data.table_file import TableFile
from ppdm.common.protocol.steps import ENDED, phase_of
from ppdm.common.v1 import federation_pb2 as wire


def list_as_erased(home: Path, ids: pa.Array) -> None:
    """From now on, nothing is sent about them."""
    people = People(home)
    with people.lock():
        digits = people.pseudonyms(by_digits(real_ids(home, ids)))
        people.write(ERASED_DIGITS, np.union1d(people.read(ERASED_DIGITS), digits))
        erased = np.union1d(people.read(ERASED), people.pseudonyms(ids))
        people.write(ERASED, erased)
        for name in people.names(SCORED):
            people.write(name, np.setdiff1d(people.read(name), erased))


def real_ids(home: Path, ids: pa.Array) -> pa.Array:
    """Less the likes of STUDY:17, for a table without IDs. Those digits are someone else's."""
    for workspace in Workspace.all_in(home):
        with suppress(InputError):  # A damaged folder is reported when its turn comes.
            if workspace.exists and workspace.record.table.is_numbered:
                prefix = f"{workspace.record.config.name}:"
                ids = ids.filter(pc.invert(pc.starts_with(ids, prefix, ignore_case=True)))
    return ids


def other_spellings(workspace: Workspace, ids: pa.Array) -> pa.Array:
    """The copy's IDs that its study would match with these by their digits."""
    record = workspace.record
    if (
        record.config.id_matching != "digits"
        or record.table.is_numbered
        or not workspace.copy.has_ids
    ):
        return ids[:0]
    own = workspace.copy.ids().drop_null().cast(ids.type)
    return own.filter(listed(by_digits(own), by_digits(ids)))


def known_people(workspace: Workspace) -> Pseudonyms:
    """Everyone in the copy or, once that is deleted, those who have a place in the study."""
    people = People(workspace.home)
    if not workspace.copy.has_ids:
        return np.concatenate([people.read(name) for name in _lists(workspace)])
    return np.where(workspace.copy.is_present(), people.pseudonyms(workspace.copy.ids()), NOBODY)


def would_stop(workspace: Workspace, rows: Positions) -> bool:
    """Whether the study counts on these rows of the copy. Before the matching, it may."""
    if not workspace.copy.has_rows("matched"):
        return bool(len(rows)) and workspace.copy.has_rows("token_order")
    return bool(np.isin(_rows_by_place(workspace), rows).any())


def is_behind(workspace: Workspace) -> bool:
    return workspace.record.erasure.applied != len(People(workspace.home).read(ERASED))


def erase_here(workspace: Workspace) -> None:
    """The caller holds the workspace's lock."""
    erased = People(workspace.home).read(ERASED)
    found = np.flatnonzero(np.isin(known_people(workspace), erased))
    if len(found):
        _note_for_server(workspace, found)
        if workspace.release_file.exists():
            places = np.array(workspace.record.erasure.places, np.intp)
            blank_rows(workspace.release_file, places[places < len(workspace.copy.rows("matched"))])
        # Whatever shows who they are goes last, or a crash could leave cells that nobody finds.
        if workspace.copy.has_ids:
            workspace.copy.blank(found)
        else:
            people = People(workspace.home)
            for name in _lists(workspace):
                if len(known := people.read(name)):
                    people.write(name, np.where(np.isin(known, erased), NOBODY, known))
    record = workspace.record
    is_done_batch = record.config.batch and record.ended and workspace.copy.has_ids
    if is_done_batch and not workspace.copy.is_present().any():
        delete_table(workspace)  # All that is left of it is a digest of the erased.
    workspace.delete_leftovers()
    _forget_categories(workspace)
    erase_from_outputs(workspace, erased)
    # Saving also drops the sample rows that a record of release 1 holds.
    workspace.update(erasure=workspace.record.erasure.replace(applied=len(erased)))


def must_tell(workspace: Workspace, state: wire.StudyState) -> bool:
    """Also when the server's count has changed, as a restored backup brings rows back."""
    erasure = workspace.record.erasure
    return erasure.is_pending or (
        bool(erasure.places)
        and phase_of(state) not in ("failed", "cancelled")
        and state.erased_rows != erasure.at_server
    )


def erase_at_server(
    connection: Connection, workspace: Workspace, state: wire.StudyState
) -> wire.StudyState:
    """A finished study loses the rows. One that is matching starts again, and any other fails."""
    record = workspace.record
    name, places = record.config.name, record.erasure.places
    if phase_of(state) not in ("failed", "cancelled") and not state.purged:
        # Fewer people than before are never erased, so their number names the request.
        entry = Entry(study=name, study_uid=state.uid, sent="request to erase", rows=len(places))
        Ledger(workspace.home).add(entry)
        state = connection.erase(name, places)
    if phase_of(state) in ENDED:
        note_end(workspace, phase_of(state))
    elif not has_sent_data(workspace):
        delete_table(workspace)  # The next submit takes a new copy, without them.
    erasure = record.erasure.replace(is_pending=False, at_server=state.erased_rows)
    workspace.update(erasure=erasure)
    return state


def _rows_by_place(workspace: Workspace) -> Positions:
    """The copy's rows as the aggregator numbers them."""
    return np.concatenate([workspace.copy.rows("matched"), scored_at_home(workspace)])


def _lists(workspace: Workspace) -> list[str]:
    """The names of those people's pseudonyms, in the same order."""
    return [list_name(workspace), list_name(workspace, at_home=True)]


def _note_for_server(workspace: Workspace, found: Positions) -> None:
    erasure, places, is_pending = workspace.record.erasure, found, True
    if workspace.copy.has_ids:
        is_pending = would_stop(workspace, found)
        placed = _rows_by_place(workspace) if workspace.copy.has_rows("matched") else found[:0]
        places = np.flatnonzero(np.isin(placed, found))
    if is_pending:
        places = np.union1d(np.array(erasure.places, np.intp), places)
        workspace.update(erasure=erasure.replace(places=places.tolist(), is_pending=True))


def _forget_categories(workspace: Workspace) -> None:
    """The disguise must not name a category that only the erased had."""
    sent = workspace.record.release
    if sent is None or not workspace.copy.is_whole or not workspace.record.erasure.places:
        return
    columns, disguises = TableFile(workspace.copy.file).columns, dict(sent.disguise.categories)
    for name, disguise in disguises.items():
        if columns[name].kind == "category":
            used = {*columns[name].categories, *[NO_RECORD] * workspace.record.is_optional}
            disguises[name] = disguise.replace(
                codes={k: v for k, v in disguise.codes.items() if k in used}
            )
    workspace.update(release=sent.replace(disguise=sent.disguise.replace(categories=disguises)))
