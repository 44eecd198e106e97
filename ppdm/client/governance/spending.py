"""What each person has spent of their budget. It is derived from the log, and is never refunded."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Collection
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa

from ppdm.client.governance.fingerprints import NOBODY, released_people
from ppdm.client.governance.log import LOST, Entry, Ledger
from ppdm.client.governance.pseudonyms import People, Pseudonyms
from ppdm.client.store.workspace import Workspace
from ppdm.common.basics.errors import InputError, PrivacyRefusal
from ppdm.common.basics.names import folded
from ppdm.common.model.options import PartyOptions
from ppdm.common.model.study_config import StudyConfig
from ppdm.secure.accounting import epsilon_of, rho_of
from ppdm.secure.budget import is_within

_BEFORE_BUDGETS = ("names of bands", "counts for tables", "counts", "release", "audit answers")


@dataclass
class StudyCost:
    study: str
    workspace: Workspace
    rho: float = 0
    reserved_rho: float = 0
    is_before_budgets: bool = False

    @property
    def held(self) -> float:
        """A study that is still running may yet spend all that it asked for."""
        is_running = self.reserved_rho and self.workspace.exists and not self.workspace.record.ended
        return max(self.rho, self.reserved_rho if is_running else 0)


def costs_in(home: Path) -> list[StudyCost]:
    costs: dict[str, StudyCost] = {}
    for entry in Ledger(home).entries():
        if "/" not in entry.study:
            new = StudyCost(entry.study, Workspace(home, entry.study_uid))
            cost = costs.setdefault(entry.study_uid, new)
            cost.rho += entry.rho or 0
            cost.reserved_rho = max(cost.reserved_rho, entry.reserved_rho or 0)
            cost.is_before_budgets |= entry.round is None and entry.sent in _BEFORE_BUDGETS
    return list(costs.values())


def planned_rho(config: StudyConfig, options: PartyOptions) -> float:
    """The most that a study may cost this party's people, as far as the party can tell."""
    is_noisy = not config.batch and (config.has_noisy_answers or options.sensitive)
    return rho_of(config.epsilon) if is_noisy else 0


def restart_log(home: Path) -> None:
    """Keep what can be read of a broken log, and charge each study all that it may have cost."""
    with (log := Ledger(home)).lock:
        if not (reading := log.read()).fault:
            raise InputError("The log is intact, so it is not replaced.")
        entries, logged = list(reading.entries), defaultdict[str, float](float)
        for entry in entries:
            logged[entry.study_uid] += entry.rho or 0
        for workspace in Workspace.all_in(home):
            if workspace.exists and workspace.copy.has_rows("matched"):
                record, uid = workspace.record, workspace.uid
                # Another party's sensitive column may have cost what this one did not plan for.
                most = 0 if record.config.batch else rho_of(record.config.epsilon)
                rho = max(most - logged[uid], 0)
                entries.append(Entry(study=record.config.name, study_uid=uid, sent=LOST, rho=rho))
        log.replace_with(entries)


def most_spent(
    charges: Collection[tuple[Workspace, float]],
    id_name: str | None = None,
    ids: pa.Array | None = None,
) -> float:
    """The highest total of anyone or, given a table's IDs, of anyone in it.

    IDs under another heading, or none, may be anybody's. Their highest total is added to all.
    """
    by_heading: dict[str, list[tuple[Pseudonyms, float]]] = defaultdict(list)
    unknown, home = 0.0, None
    for workspace, rho in charges:
        if not rho:
            continue
        if (
            not workspace.exists
            or workspace.record.table.is_numbered
            or not len(people := _people(workspace))
        ):
            unknown += rho
        else:
            by_heading[folded(workspace.record.table.id_name)].append((people, rho))
            home = workspace.home
    for heading, lists in by_heading.items():
        everyone, place = np.unique(np.concatenate([p for p, _ in lists]), return_inverse=True)
        totals = np.bincount(place, np.concatenate([np.full(len(p), rho) for p, rho in lists]))
        counts = everyone != NOBODY
        if home and ids is not None and id_name and heading == folded(id_name):
            counts &= np.isin(everyone, People(home).pseudonyms(ids.drop_null()))
        unknown += totals[counts].max(initial=0)
    return unknown


def check_total(
    workspace: Workspace,
    rho: float,
    id_name: str | None,
    ids: Callable[[], pa.Array | None],
    options: PartyOptions,
) -> None:
    """Refuse a study that costs `rho`, if that takes any of these people past the party's limit."""
    charges = [
        (c.workspace, c.held) for c in costs_in(workspace.home) if c.workspace.uid != workspace.uid
    ]
    limit = options.max_total_epsilon
    # Telling people apart takes a hash of each, so it waits until it could matter.
    if not rho or is_within(rho + sum(held for _, held in charges), limit):
        return
    if not is_within(total := rho + most_spent(charges, id_name, ids()), limit):
        raise PrivacyRefusal(
            f"With this study, some of its people would have spent epsilon {epsilon_of(total):.3g} "
            f"in all, and this party's limit is {limit:g}, so nothing was sent. Studies that are "
            "still running count in full, and `ppdm-client budget` lists them. Ask the operator "
            "for a smaller epsilon, or raise --max-total-epsilon if the site policy allows it."
        )


def _people(workspace: Workspace) -> Pseudonyms:
    """Those who were matched or, before that is known, all who may be."""
    if workspace.copy.has_ids and not workspace.copy.has_rows("matched"):
        return np.unique(People(workspace.home).pseudonyms(workspace.copy.ids().drop_null()))
    return np.unique(released_people(workspace))
