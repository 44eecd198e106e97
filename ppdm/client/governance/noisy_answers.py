"""Turn a party's true codes and columns into the bytes that answer a round.

This is the only way from a query to the wire, so all noise is drawn here, with the rho that the
gate charges.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, BinaryIO, Protocol

from ppdm.client.store.own_bands import OwnBands
from ppdm.client.store.workspace import Workspace
from ppdm.common.data.table import Categories, Column
from ppdm.common.model.bands import Bands
from ppdm.common.model.queries import Banding, Classes
from ppdm.common.model.rounds import AnyQuery, Figures, HomeAnswers
from ppdm.common.protocol.notes import write_note
from ppdm.secure.count import CountPlan
from ppdm.secure.keystream import Keystream
from ppdm.secure.masked_sum import MaskedSum
from ppdm.secure.private_bands import private_bands
from ppdm.secure.round_plan import Planned, RoundPlan

_FINER_AT_SITES = 3
"""The aggregator chooses a party's cuts from among those of its sites."""


class TrueValues(Protocol):
    def of_sums(self, query: AnyQuery) -> Iterator[Any]:
        """For each of the query's sums that this party sends: its codes, or its densities."""

    def column(self, query: Banding | Classes) -> Column: ...

    def figures(self, query: AnyQuery) -> Figures: ...


@dataclass(frozen=True, eq=False)
class Answers:
    workspace: Workspace
    party: str
    plan: RoundPlan
    request: str
    true: TrueValues
    own_secret: bytes = field(repr=False)
    """For the noise that is added at home."""
    _bands: dict[str, Bands] = field(default_factory=dict, repr=False)

    @cached_property
    def queries(self) -> list[Planned]:
        return [planned for planned in self.plan.queries if planned.concerns(self.party)]

    @property  # In Python 3.11, cached_property would make simulated parties take turns.
    def bands(self) -> dict[str, Bands]:
        """By query, in real units."""
        if self._bands:
            return self._bands
        found = {}
        for planned in self.queries:
            query, source = planned.query, planned.name.rsplit(maxsplit=2)[0]
            if isinstance(query, Banding):
                if query.party != self.party:
                    query = query.replace(bands=query.bands * _FINER_AT_SITES)
                stream, least = Keystream(self.own_secret, planned.name), self.plan.config.min_band
                cut = private_bands(self.true.column(query), query, stream, least)
                found[planned.name] = cut.replace(source=source)
            elif isinstance(query, Classes):
                found[planned.name] = self._classes(query, planned.name)
        self._bands.update(found)
        return found

    def write(self, file: BinaryIO) -> None:
        key, notes = self.workspace.record.key, list[Bands | Figures]()
        if self.bands:
            own = {bands.source: bands for bands in self.bands.values() if bands.source}
            OwnBands(by_source=OwnBands.load(self.workspace).by_source | own).save(self.workspace)
        for planned in self.queries:
            if planned.answered_at:
                notes.append(self._note(planned))
                continue
            sums = [each for each in enumerate(planned.sums) if self.party in each[1].senders]
            for (number, plan), true in zip(sums, self.true.of_sums(planned.query), strict=True):
                masking = MaskedSum(key, f"{planned.name} {number}", plan.senders, self.party)
                if isinstance(plan, CountPlan):
                    file.write(plan.part(masking, true, self.own_secret).data)
                else:
                    file.write(plan.part(masking, true).data)
        write_note(file, HomeAnswers(answers=notes))

    def _note(self, planned: Planned) -> Bands | Figures:
        query = planned.query
        if not isinstance(query, Banding | Classes):
            return self.true.figures(query)
        is_shown = isinstance(query, Classes) or query.is_shown or query.party != self.party
        bands = self.bands[planned.name]
        return bands if is_shown or self.workspace.record.options.share_units else bands.hidden()

    def _classes(self, query: Classes, name: str) -> Bands:
        label, config = self.true.column(query), self.plan.config
        assert isinstance(label, Categories)
        plan = CountPlan(len(label), (len(label.names),), (self.party,), query.rho)
        masking = MaskedSum(self.workspace.record.key, name, plan.senders, self.party)
        sizes = plan.part(masking, label.codes, self.own_secret).view("<i4").tolist()
        return Bands(
            party=query.party,
            column=config.label,
            kind="category",
            named=len(sizes),
            categories=label.names,
            sizes=[*sizes, 0, 0],
            variance=plan.variance,
        )
