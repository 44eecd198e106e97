"""Copies of a whole federation at each moment of one study, from which it can be run again."""

import shutil
import threading
from contextlib import ExitStack, contextmanager

import pytest

from ppdm.client import study as client_study
from ppdm.client.results.outputs import write_outputs
from ppdm.client.store.home import ClientHome
from ppdm.client.submission import ApprovesAll
from ppdm.client.transport.connection import Connection
from ppdm.server.engine import progression
from ppdm.server.rpc.aggregator import Aggregator
from ppdm.server.store.home import ServerHome
from tests.support.federation import Federation, eventually
from tests.support.people import PARTIES, population, split

_OUTPUTS = ("report.json", "model-cart.json", "predictions.csv", "released.parquet")
_HANG_SECONDS = 180


class Snapshots:
    """A moment is named by its phase: before the parties act, or with all of their uploads in."""

    def __init__(self, folder, **config):
        self.folder, self.moments = folder, []
        people = population(300)
        people.loc[people.index % 20 == 0, "outcome"] = None
        with Federation(folder / "live") as federation, pytest.MonkeyPatch.context() as patch:
            is_due, allowed = progression.is_due, set()
            patch.setattr(progression, "is_due", lambda s: _turn(s) in allowed and is_due(s))
            patch.setattr(client_study, "_SHORT_WAIT", 0)
            federation.start().join().open(tables=split(people), classifiers=["cart"], **config)

            def study():
                return federation.studies.named("study")

            while not study().has_ended:
                turn = _turn(study())
                self._take(federation, turn)
                if study().due_upload:
                    federation.step(*PARTIES)
                    self._take(federation, f"{turn}, all in")
                allowed.add(turn)
                federation.aggregator.coordinator.announce()
                eventually(lambda turn=turn: _turn(study()) != turn)
                eventually(lambda: not federation.aggregator.coordinator._busy)
            self._take(federation, "done")
            federation.step(*PARTIES)
            self.clean, self.versions = outputs(federation), study().version
            self.uid = study().uid
        assert all("report.json" in files for files in self.clean.values())

    def files(self, moment, side):
        """Relative to the folder of the whole federation."""
        found = (self.folder / moment / side).rglob("*")
        return sorted(path.relative_to(self.folder / moment) for path in found if path.is_file())

    def restore(self, moment):
        shutil.rmtree(self.folder / "live")
        return shutil.copytree(self.folder / moment, self.folder / "live")

    @contextmanager
    def reopened(self):
        """The restored federation, not yet started. A study that hangs is cancelled."""
        with _Reopened(self.folder / "live") as federation:
            watchdog = threading.Timer(_HANG_SECONDS, federation.studies.cancel, ["study"])
            watchdog.start()
            try:
                yield federation
            finally:
                watchdog.cancel()

    def _take(self, federation, moment):
        with federation.home.database.transaction():
            shutil.copytree(federation.folder, self.folder / moment)
        self.moments.append(moment)


class _Reopened(Federation):
    def __init__(self, folder):
        ExitStack.__init__(self)
        self.folder, self.aggregator = folder, None
        self.homes = {party: ClientHome(folder / party) for party in PARTIES}
        self.use(ServerHome(folder / "server"))
        self.callback(self.stop)


def serve(home):
    """For a process of its own, as is `submit`."""
    with ServerHome(home) as opened, Aggregator(opened, isolated=True):
        threading.Event().wait()


def submit(home, submission, out):
    with Connection(ClientHome(home)) as connection:
        write_outputs(
            connection, client_study.take_part(connection, submission, ApprovesAll()), out
        )


def outputs(federation):
    paths = {party: [federation.out(party) / name for name in _OUTPUTS] for party in PARTIES}
    return {party: {p.name: p.read_bytes() for p in paths[party] if p.exists()} for party in paths}


def _turn(study):
    return f"{study.phase} {study.round + 1}" if study.round else study.phase
