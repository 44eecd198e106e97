"""A whole federation in one process: the real server and clients, over mutual TLS on loopback."""

from __future__ import annotations

import hashlib
import sqlite3
import threading
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

import pandas as pd

from ppdm.api.model_file import Saved
from ppdm.api.vertical_split import own_options
from ppdm.client.results.expected_values import expected_value_performance
from ppdm.client.results.outputs import own_view, write_outputs
from ppdm.client.results.own_scorecard import with_own_scorecard
from ppdm.client.scoring.predictions import study_predictions
from ppdm.client.store.own_bands import OwnBands
from ppdm.client.store.workspace import Workspace
from ppdm.client.study import take_part
from ppdm.client.submission import ApprovesAll, Submission
from ppdm.client.transport.connection import Connection
from ppdm.client.transport.joining import join
from ppdm.common.basics.errors import InputError, PpdmError, StudyFailed
from ppdm.common.basics.scratch import scratch_folder
from ppdm.common.data.dataset import Dataset
from ppdm.common.data.table import Positions
from ppdm.common.model.metrics import ExpectedValuePerformance, Report
from ppdm.common.model.options import PartyOptions
from ppdm.common.model.results import Results
from ppdm.common.model.study_config import StudyConfig
from ppdm.common.protocol.steps import ENDED
from ppdm.server.membership.members import Members
from ppdm.server.rpc.aggregator import Aggregator
from ppdm.server.store.home import ServerHome
from ppdm.server.store.results import StoredResults
from ppdm.server.store.settings import ServerSettings
from ppdm.server.store.studies import Studies
from ppdm.server.store.study import Study


@contextmanager
def federation(config: StudyConfig, seed: int | None, out: Path | None) -> Iterator[Federation]:
    """A server with the study open. Its files, and the parties', last until the block ends."""
    settings = ServerSettings(host="127.0.0.1", port=0, enrol_port=0)
    with (
        scratch_folder() as folder,
        ServerHome.create(folder / "server", settings) as home,
        Aggregator(home) as aggregator,
    ):
        running = Federation(folder, home, aggregator, config, seed, out)
        try:
            yield running
        except Exception:
            # If the study has failed, that is the cause: its files were deleted under the block.
            if running.study.phase in ("failed", "cancelled"):
                running.results()
            raise
        finally:
            running.cancel()


class Federation:
    def __init__(
        self,
        folder: Path,
        home: ServerHome,
        aggregator: Aggregator,
        config: StudyConfig,
        seed: int | None,
        out: Path | None,
    ) -> None:
        self._studies, self._aggregator = Studies(home), aggregator
        self._seed, self._out = seed, out
        if seed is not None:
            home.noise_secret = self._derived("aggregator")
        members = Members(home)
        self._homes = {p: join(folder / "parties" / p, members.invite(p)) for p in config.seats}
        self._uid = self._studies.open(config).uid
        self._threads: list[threading.Thread] = []
        self._errors: dict[str, Exception] = {}

    @property
    def study(self) -> Study:
        return self._studies.with_uid(self._uid)

    def submit(self, datasets: Mapping[str, Dataset], options: PartyOptions) -> None:
        """Set every party going, and return once all have released."""
        for party, dataset in datasets.items():
            submission = Submission(
                self.study.name,
                dataset,
                own_options(dataset, options),
                is_simulated=True,
                noise_seed=None
                if self._seed is None
                else int.from_bytes(self._derived(f"noise {party}")),
                drawn_key=None if self._seed is None else self._derived("key"),
            )
            self._threads.append(
                threading.Thread(target=self._be, args=(party, submission), daemon=True)
            )
            self._threads[-1].start()
        while self.study.phase not in ("mining", "auditing", "scoring", *ENDED):
            time.sleep(0.05)
        if self.study.phase in ("failed", "cancelled"):
            self.results()

    def matched(self) -> dict[str, Positions]:
        """Each party's rows, in the study's order."""
        return {
            p: Workspace(home.path, self._uid).copy.rows("matched")
            for p, home in self._homes.items()
        }

    def results(self) -> StoredResults:
        """Wait for the end, and raise the first cause if anything went wrong."""
        for thread in self._threads:
            thread.join()
        if bug := self._aggregator.coordinator.last_bug:
            raise bug
        errors = [(party, self._errors[party]) for party in self._homes if party in self._errors]
        for party, error in errors:
            if not isinstance(error, PpdmError):
                raise error
            if not isinstance(error, StudyFailed):
                raise type(error)(f"{party}: {error}") from None
        if errors:
            raise errors[0][1] from None
        return StoredResults.load(self.study.results_file)

    def in_real_units(self, stored: StoredResults) -> dict[str, Saved]:
        """The models with every party's disguise and bands, which only a simulation has."""
        trees, scorecard = stored.trees, stored.scorecard
        for party, home in self._homes.items():
            workspace = Workspace(home.path, self._uid)
            if sent := workspace.record.release:
                trees = {name: own_view(tree, party, sent.disguise) for name, tree in trees.items()}
            scorecard = scorecard and scorecard.with_units(OwnBands.load(workspace).by_source)
        return Results(report=stored.report, trees=trees, scorecard=scorecard).models

    def with_own_scores(self, results: Results) -> Results:
        """With the first label holder's `alone` and `combined`, and every party's coefficients."""
        holder, linear = (
            self.study.label_holders[0],
            StoredResults.load(self.study.results_file).linear,
        )
        for party, home in self._homes.items():
            if linear and (sent := Workspace(home.path, self._uid).record.release):
                linear = {name: m.in_real_units(party, sent.disguise) for name, m in linear.items()}
        results = results.replace(linear=linear)
        workspace = Workspace(self._homes[holder].path, self._uid)
        return results.replace(report=with_own_scorecard(results, workspace, holder).report)

    def predictions(self, results: Results) -> pd.DataFrame | None:
        """As the first label holder gets them, or all of its sites."""
        study, found = self.study, []
        for seat in study.config.seats_of(study.config.party_of(study.label_holders[0])):
            with Connection(self._homes[seat]) as connection:
                found.append(study_predictions(connection, connection.study(study.name), results))
        frames = [frame for frame in found if frame is not None]
        return pd.concat(frames, ignore_index=True) if frames else None

    def expected_values(self, report: Report) -> dict[str, ExpectedValuePerformance] | None:
        """As the first label holder works them out."""
        home = self._homes[self.study.label_holders[0]]
        return expected_value_performance(Workspace(home.path, self._uid), report)

    def cancel(self) -> None:
        with suppress(InputError):  # It has ended already.
            self._studies.cancel(self.study.name)

    def _be(self, party: str, submission: Submission) -> None:
        try:
            with Connection(self._homes[party]) as connection:
                state = take_part(connection, submission, ApprovesAll())
                if self._out is not None:
                    write_outputs(connection, state, self._out / "parties" / party)
        except Exception as error:
            self._errors[party] = error
            # Or the others would wait for ever. After Ctrl-C the database may be closed.
            with suppress(sqlite3.ProgrammingError):
                self.cancel()

    def _derived(self, purpose: str) -> bytes:
        return hashlib.sha256(f"{self._seed} {purpose}".encode()).digest()
