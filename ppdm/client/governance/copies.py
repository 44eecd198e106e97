"""The files that `ppdm anonymize` writes: each is logged, and a table keeps its noise.

Two noisy copies can be averaged. So the noise comes from the party's own key, the table and the
options, and the same request writes the same file again.
"""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

from numpy.random import Generator, default_rng

from ppdm import __version__
from ppdm.client.governance.fingerprints import cells_digest
from ppdm.client.governance.log import Entry, Ledger
from ppdm.client.governance.pseudonyms import People
from ppdm.common.basics import progress
from ppdm.common.basics.errors import InputError
from ppdm.common.basics.files import private_folder
from ppdm.common.basics.names import folded
from ppdm.common.data.dataset import Dataset
from ppdm.common.model.metrics import PartyMetrics
from ppdm.common.model.options import Protection


@dataclass(frozen=True, eq=False)
class Copy:
    home: Path
    dataset: Dataset
    uid: str
    rng: Generator

    @classmethod
    def of(cls, home: Path, dataset: Dataset, protection: Protection, seed: int | None) -> Copy:
        """Other settings must never share a seed: the difference would take the noise off."""
        columns = {**dataset.labelled(), **dataset.withheld_sensitive}
        cells = [(name, cells_digest(column)) for name, column in columns.items()]
        options = protection.replace(settings=dict(sorted(protection.settings.items())))
        roles = dataset.label_name, dataset.sensitive, list(dataset.withheld_sensitive)
        request = repr((__version__, cells, roles, options, seed)).encode()
        try:
            people = People(private_folder(home))
            uid, noise = (people.keyed(purpose + request) for purpose in (b"copy ", b"noise "))
        except OSError as error:
            raise InputError(
                f"Each copy is logged in {home}, which cannot be written: {error.strerror}. "
                "Name another folder with --home."
            ) from None
        rng = default_rng(int.from_bytes(noise) if seed is None else seed)
        return cls(home, dataset, uid[:16].hex(), rng)

    def log(self, out: Path, metrics: PartyMetrics, digest: bytes) -> None:
        """Before the file appears. Tables that share most of their headings may share people."""
        names = set(map(folded, self.dataset.features))
        with (ledger := Ledger(self.home)).lock:
            earlier = [
                f"{entry.goes_to[0]} ({entry.time:%Y-%m-%d})"
                for entry in ledger.entries()
                if entry.sent == "anonymized file" and entry.study_uid != self.uid and entry.goes_to
                if (shared := names.intersection(map(folded, entry.columns or ())))
                if 2 * len(shared) >= min(len(names), len(entry.columns or ()))
            ]
            ledger.add(
                Entry(
                    study=f"anonymize/{out.name}",
                    study_uid=self.uid,
                    sent="anonymized file",
                    rows=self.dataset.rows,
                    columns=tuple(self.dataset.features),
                    label=self.dataset.label_name,
                    goes_to=(str(out.absolute()),),
                    digest=digest.hex(),
                    **metrics.model_dump(include={"method", "settings", "risk", "max_risk"}),
                )
            )
        if earlier:
            progress.warn(
                f"These columns were written before, with other noise: {', '.join(earlier[-3:])}. "
                "Two copies of the same people can be averaged, which the figures leave out. If "
                "anyone has an earlier one, give them that one again, and delete this one."
            )
