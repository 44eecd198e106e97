"""`ppdm-client erase`: say what it will do, ask, erase, and say what it could not undo."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import numpy as np
import pyarrow as pa

from ppdm.client.governance import erasure
from ppdm.client.governance.exclusion import ERASED
from ppdm.client.governance.housekeeping import settle, states_of
from ppdm.client.governance.id_lists import by_digits, listed, read_id_list
from ppdm.client.governance.output_folders import delete_previews
from ppdm.client.governance.pseudonyms import People
from ppdm.client.governance.record_page import refresh_records
from ppdm.client.store.home import ClientHome
from ppdm.client.store.workspace import Busy, Workspace
from ppdm.client.transport.connection import Connection
from ppdm.common.basics.errors import InputError, NotAccepted, PpdmError, Unreachable
from ppdm.common.basics.text import counted
from ppdm.common.protocol.steps import phase_of
from ppdm.terminal.running import say

CANNOT_UNDO = """\
This cannot undo:
  - what was learned with their help: models, rules, reports and counts;
  - a table that the operator has published, and backups on either side;
  - what the other parties hold, such as predictions that they have fetched;
  - your own source files, this list, and outputs that were moved or copied.
A keyed hash of each ID stays in this folder, to keep them out of later studies."""
_GO_ON = "Run the same command again to finish."


def erase(home: ClientHome, ids_file: Path, confirm: Callable[[str], None]) -> None:
    """`confirm` asks its question, and raises an error for a no."""
    ids = read_id_list(ids_file)
    if not len(ids):
        raise InputError(f"{ids_file} holds no ID. Put one on each line.")
    workspaces, faults = Workspace.all_in(home.path), []
    others = _other_spellings(workspaces, erasure.real_ids(home.path, ids))
    people = _show_plan(workspaces, People(home.path), ids, others)
    confirm(f"Erase {counted(people, 'person', 'people')} for good?")

    erasure.list_as_erased(home.path, pa.concat_arrays([ids, others]))
    for workspace in workspaces:
        try:
            with workspace.locked():
                if workspace.exists:
                    erasure.erase_here(workspace)
                    refresh_records(workspace)
                else:  # A first submit was cut short, after it took the copy.
                    workspace.delete_table()
        except Busy:
            faults.append(f"A command is at work on {workspace.folder}: stop it, or let it end.")
        except InputError as error:
            faults.append(str(error))
    for page in delete_previews(home.path):
        say(f"Deleted the preview {page}, as its example rows may have been theirs.")
    if not faults:
        say(f"\nThey are erased from {home.path}, and will be left out of later studies.")
    try:
        _tell_the_server(home, [each for each in workspaces if _is_pending(each)])
    except (NotAccepted, Unreachable) as error:
        raise type(error)(f"The aggregator still has their rows. {error} {_GO_ON}") from None
    finally:
        say(CANNOT_UNDO)
    if faults:
        raise InputError(f"The erasure is not complete. {' '.join(faults)} {_GO_ON}")


def _other_spellings(workspaces: list[Workspace], ids: pa.Array) -> pa.Array:
    found = [ids[:0]]
    for workspace in workspaces:
        with suppress(InputError):  # It is reported with the erasure's other faults.
            if workspace.exists:
                found.append(erasure.other_spellings(workspace, ids))
    return pa.concat_arrays(found)


def _show_plan(workspaces: list[Workspace], people: People, ids: pa.Array, others: pa.Array) -> int:
    """Gives the number of people that the list names."""
    named, first = np.unique(people.pseudonyms(ids), return_index=True)
    wanted = np.union1d(named, people.pseudonyms(others))
    is_found = listed(by_digits(ids), by_digits(others))[first]
    for workspace in workspaces:
        try:
            if not workspace.exists:
                continue
            record, known = workspace.record, erasure.known_people(workspace)
        except InputError:  # It is reported with the erasure's other faults.
            continue
        if record.table.is_numbered and workspace.copy.has_rows("token_order"):
            name = record.config.name
            say(f"{name}: its table had no IDs. Name its first person as {name}:1, and so on.")
        is_found |= np.isin(named, known)
        if len(rows := np.flatnonzero(np.isin(known, wanted))):
            stops = (
                not record.ended and workspace.copy.has_ids and erasure.would_stop(workspace, rows)
            )
            fate = " If it is past matching people and not finished, this stops it for all parties."
            say(f"{record.config.name}: {counted(len(rows), 'person', 'people')}.{fate * stops}")
    is_erased = ~is_found & np.isin(named, people.read(ERASED))
    if before := int(is_erased.sum()):
        say(f"Erased before: {counted(before, 'ID')}.")
    if absent := int(np.count_nonzero(~is_found & ~is_erased)):
        say(
            f"Not found in any study here: {absent:,} of {counted(len(named), 'ID')}. If they "
            "should be, check that the list spells them as your table does."
        )
    return len(named)


def _is_pending(workspace: Workspace) -> bool:
    try:
        erased = workspace.record.erasure if workspace.exists else None
    except InputError:
        return False
    return erased is not None and (erased.is_pending or bool(erased.places))


def _tell_the_server(home: ClientHome, workspaces: list[Workspace]) -> None:
    if not workspaces:
        return
    first_error: PpdmError | None = None
    with Connection(home) as connection:
        states = states_of(connection, workspaces)
        for workspace in workspaces:
            name, state = workspace.record.config.name, states.get(workspace.uid)
            if state is None:
                say(f"{name}: the aggregator no longer has this study.")
            elif erasure.must_tell(workspace, state):
                try:
                    with workspace.locked():
                        say(f"{name}: {_outcome(phase_of(settle(connection, workspace, state)))}")
                except (Busy, NotAccepted) as error:  # The other studies need not wait for it.
                    first_error = first_error or error
    if first_error:
        raise first_error


def _outcome(phase: str) -> str:
    if phase == "done":
        return "the aggregator has erased their rows from all releases and predictions."
    if phase == "aligning":
        return "the matching starts again. Every party must run its submit again."
    return "it has stopped, and the aggregator has deleted all its rows. A new study can follow."
