import psutil
import pytest

from ppdm.client import study as client_study
from ppdm.server.engine import progression
from ppdm.server.rpc.aggregator import Aggregator
from tests.support import heavy_steps
from tests.support.federation import Federation, eventually
from tests.support.people import PARTIES, population, split


@pytest.fixture(scope="module")
def isolated(tmp_path_factory):
    with (
        Federation(tmp_path_factory.mktemp("workers"), mining_memory_gb=0.8) as federation,
        pytest.MonkeyPatch.context() as patch,
    ):
        patch.setattr(progression, "work", heavy_steps.work)
        patch.setattr(client_study, "_SHORT_WAIT", 0)
        federation.aggregator = Aggregator(federation.home, isolated=True).__enter__()
        yield federation.join()


def bring_to_mining(federation, name):
    federation.open(name, split(population(200, seed=len(name))), classifiers=["cart"])
    for phase in ("releasing", "mining"):
        federation.step(*PARTIES, study=name, again=True)
        eventually(lambda: federation.studies.named(name).phase != "aligning")
        if federation.studies.named(name).phase != phase:
            break


def failure_of(federation, name):
    return eventually(lambda: federation.studies.named(name).failure)


def test_a_study_that_exceeds_its_memory_fails_alone(isolated):
    bring_to_mining(isolated, "greedy")
    bring_to_mining(isolated, "innocent")
    assert "more than the aggregator's 0.8 GB" in failure_of(isolated, "greedy")
    assert isolated.run("innocent", again=True)["hospital"]["rows"]["matched"] == 170


def test_a_worker_that_is_killed_fails_its_study_with_the_cause(isolated):
    bring_to_mining(isolated, "crashing")
    assert "worker process died while mining (Killed" in failure_of(isolated, "crashing")


def test_cancelling_stops_the_worker_within_five_seconds(isolated):
    bring_to_mining(isolated, "endless")
    note = isolated.home.path / "studies" / "endless.pid"
    worker = psutil.Process(int(eventually(lambda: note.exists() and note.read_text())))
    isolated.studies.cancel("endless")
    eventually(lambda: not worker.is_running(), seconds=5)
