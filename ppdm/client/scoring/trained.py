"""A party's own side of a finished study's models: their columns, and what it adds to each."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from ppdm.client.governance.fingerprints import reference_sample
from ppdm.client.results.own_scorecard import stored_combined
from ppdm.client.store.own_bands import OwnBands
from ppdm.client.store.selection import as_categories
from ppdm.client.store.workspace import Workspace
from ppdm.common.basics.errors import InputError, PrivacyRefusal
from ppdm.common.basics.names import find_column, qualified
from ppdm.common.data.disguise import Disguise
from ppdm.common.data.table import Categories, Positions, Table
from ppdm.common.model.options import ReaderOptions
from ppdm.common.model.queries import CodesOf
from ppdm.common.model.units import in_real_units
from ppdm.common.protocol.scoring import ScoringPlan
from ppdm.readers.as_trained import Trained, scale_in
from ppdm.readers.trained_bands import trained_as

if TYPE_CHECKING:
    from ppdm.mining.from_counts.scorecard.combined import Combined

# A new export may well stand in another place, and have other lines round it.
_PLACE = {"sheet", "table", "query", "header_row", "skip_lines", "last_row"}
_INHERITED = {"match", *ReaderOptions.model_fields} - _PLACE
_UNSEEN = "\0unseen"
_ROWS_FOR_SCALE = 20_000


@dataclass(frozen=True)
class TrainedStudy:
    workspace: Workspace
    party: str
    """For a site, the party that it is a site of."""

    @classmethod
    def at(cls, workspace: Workspace, name: str, seat: str) -> TrainedStudy:
        record = workspace.record if workspace.exists else None
        has_units = record and (record.release or not record.config.row_classifiers)
        if record and has_units and record.config.name == name:
            return cls(workspace, record.config.party_of(seat))
        raise InputError(
            f"Scoring new people with the models of {name!r} needs this party's units from "
            f"that study, and {workspace.home} does not hold them. Use the --home that took part."
        )

    @classmethod
    def behind(cls, workspace: Workspace, seat: str) -> TrainedStudy:
        """For a batch, or for a study that scores its own people."""
        config = workspace.record.config
        return cls.at(workspace.trained, config.model_from or config.name, seat)

    def options(self) -> dict[str, Any]:
        """A new table is read as the study's was."""
        record = self.workspace.record
        inherited = {name: v for name, v in record.given_options.items() if name in _INHERITED}
        return inherited | {"id": None if record.table.is_numbered else record.table.id_name}

    def check(self, plan: ScoringPlan) -> None:
        """Refuse models that the study which this party agreed to could not have given."""
        record, refusal = self.workspace.record, "The server's models do not fit the study"
        config, released = record.config, record.release.kinds if record.release else {}
        if not set(plan.models) <= set(config.classifiers):
            raise PrivacyRefusal(f"{refusal}: it did not train them.")
        for model in (*plan.trees, *plan.linear):
            for name, kind in plan.columns_in(model, self.party).items():
                if name not in released or (released[name] == "category") != (kind == "category"):
                    raise PrivacyRefusal(f"{refusal}: they use a column that was not released.")
        features = [feature for tree in plan.trees.values() for feature in tree.features]
        # A split that is nobody's would leave a 0 at several leaves, and their number would show.
        if any(feature.party not in config.parties for feature in features):
            raise PrivacyRefusal(f"{refusal}: a rule tests a column that no party holds.")
        terms = [term for model in plan.linear.values() for term in model.terms]
        if any(f.party == self.party and f.units != "released" for f in features) or any(
            term.party != self.party for term in terms
        ):
            raise PrivacyRefusal(f"{refusal}: they are another party's view of it.")
        if max(plan.leaves, default=0) > max(record.table.rows // config.leaf_size(0), 1):
            raise PrivacyRefusal(f"{refusal}: a tree has more rules than its people could fill.")

    def columns(self, plan: ScoringPlan) -> list[str]:
        """Those that the party's parts rest on. A rotated one is a mix of all that were rotated."""
        used = [
            self._spelled(n) for model in plan.models for n in plan.columns_in(model, self.party)
        ]
        if any(plan.columns_in(m, self.party).keys() & self.rotated for m in plan.row_models):
            used += self.rotated
        return list(dict.fromkeys(used))

    @property
    def rotated(self) -> tuple[str, ...]:
        return self._disguise.rotation.columns if self._disguise.rotation else ()

    def combined(self, plan: ScoringPlan) -> Combined | None:
        """The holder's private model, which goes with the scorecard."""
        return self._combined if plan.scorecard and plan.scorecard.holder == self.party else None

    def known(self, plan: ScoringPlan) -> dict[str, Trained]:
        """What each column held in the study. It has those of the private model too."""
        sent, combined = self.workspace.record.release, self.combined(plan)
        known = {
            each.column: Trained("category", each.categories, known_share=0)
            if each.categories is not None
            else Trained("number")
            for each in (combined.boosted.inputs if combined else ())
        }
        for bands in plan.scorecard.columns.values() if plan.scorecard else ():
            if bands.party == self.party:
                known[self._spelled(bands.column)] = trained_as(self._bands.with_units(bands))
        released = [name for name in self.columns(plan) if sent and name in sent.kinds]
        known = {name: Trained(sent.kinds[name]) for name in released if sent} | known
        if self.workspace.copy.is_whole:
            rows = self.workspace.copy.rows("matched")
            codes = [name for name, each in known.items() if each.kind == "category"]
            own = {**self.workspace.copy.cells(rows[:_ROWS_FOR_SCALE], known)}
            own |= as_categories(self.workspace.copy.cells(rows, codes), codes)
        else:  # A rare category that no model names then counts as unseen.
            own = {**reference_sample(self.workspace).select(released)} if released else {}
        for name, column in own.items():
            if isinstance(column, Categories):
                named = self._disguise.categories.get(name)
                names = {
                    *column.compact().names,
                    *known[name].known,
                    *(named.codes if named else ()),
                }
                known[name] = Trained("category", sorted(names))
            else:
                known[name] = Trained(column.kind, scale=scale_in(column))
        return known

    def values(
        self, plan: ScoringPlan, source: Workspace, rows: Positions, names: Iterable[str]
    ) -> Table:
        """These rows' true values, from the study's copy or a batch's."""
        cells = source.copy.cells(rows, names)
        if source.uid != self.workspace.uid:
            return cells
        return as_categories(
            cells, [n for n, k in self.known(plan).items() if k.kind == "category"]
        )

    def codes_of(self, true: Table) -> CodesOf:
        return lambda bands: self._bands.with_units(bands).codes(true[self._spelled(bands.column)])

    def for_true_values(self, plan: ScoringPlan, true: Table) -> tuple[ScoringPlan, Table, Table]:
        """The plan with the party's conditions in real units, and what its trees and terms read.

        The thresholds are those of the party's model file, so `ppdm predict` agrees to the bit.
        """
        disguise = self._disguise
        if not set(self.rotated) <= set(true):
            disguise = disguise.replace(rotation=None)  # No model uses those columns.
        disguised = disguise.apply(true)
        for name, column in true.categories.items():
            if (codes := disguise.categories.get(name)) and codes.pooled is None:
                # The disguise would make an unseen category missing, which has its own weight.
                renamed = column.renamed([codes.codes.get(each, _UNSEEN) for each in column.names])
                disguised = disguised.updated({name: renamed})
        # Rotated columns have no real units, so there it is the values that change.
        true = true.updated({n: disguised[n] for n in true if not disguise.has_units(n)})
        units = disguise.replace(
            numbers={n: m for n, m in disguise.numbers.items() if disguise.has_units(n)}
        )
        trees = {name: in_real_units(t, self.party, units) for name, t in plan.trees.items()}
        return plan.replace(trees=trees), self._qualified(true), self._qualified(disguised)

    def count_unseen(self, plan: ScoringPlan, true: Table) -> int:
        """The people who have a category that nobody in the study had."""
        is_unseen = np.zeros(true.rows, bool)
        known = self.known(plan) if true.categories else {}
        for name, column in true.categories.items():
            if known[name].known_share is None:  # Else the study had more than are known here.
                named: Sequence[str] = sorted(known[name].known)
                is_unseen |= (column.codes_in(named) < 0) & ~column.missing
        return int(np.count_nonzero(is_unseen))

    def _spelled(self, name: str) -> str:
        """A scorecard has a column's name as the study file spells it."""
        found = find_column(name, self.workspace.record.table.all_columns)
        if found is None:
            raise PrivacyRefusal("The server's models use a column that this party does not hold.")
        return found

    def _qualified(self, table: Table) -> Table:
        return Table({qualified(self.party, n): cells for n, cells in table.items()}, table.rows)

    @property
    def _disguise(self) -> Disguise:
        return sent.disguise if (sent := self.workspace.record.release) else Disguise()

    @cached_property
    def _bands(self) -> OwnBands:
        return OwnBands.load(self.workspace)

    @cached_property
    def _combined(self) -> Combined | None:
        return stored_combined(self.workspace)
