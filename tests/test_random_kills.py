"""The server or a party is killed at a random moment, and the study ends as a clean one does."""

import random
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from ppdm.client.transport import retries
from tests.support.dying import processes
from tests.support.federation import eventually
from tests.support.people import PARTIES
from tests.support.snapshots import Snapshots, outputs, serve, submit

pytestmark = pytest.mark.soak


@pytest.fixture(scope="module")
def joint(tmp_path_factory):
    return Snapshots(tmp_path_factory.mktemp("joint"), max_joint_risk=0.3)


@pytest.mark.parametrize("seed", range(200))
def test_one_kill(joint, seed, monkeypatch):
    monkeypatch.setattr(retries, "BRIEF_TIMEOUT", 120)
    rng = random.Random(seed)
    victim = rng.choice(PARTIES) if seed % 2 else "server"
    joint.restore(joint.moments[0])
    with joint.reopened() as federation, ThreadPoolExecutor(len(PARTIES)) as pool:
        if victim == "server":
            job = {"target": serve, "args": (federation.home.path,)}
        else:
            federation.start()
            home, out = federation.homes[victim].path, federation.out(victim)
            job = {"target": submit, "args": (home, federation.submission(victim), out)}
        (process := processes.Process(**job)).start()
        try:
            others = [pool.submit(federation.submit, p) for p in PARTIES if p != victim]
            # By the study's progress, so that the moments are spread alike on any machine.
            version = rng.randint(2, joint.versions)
            eventually(lambda: federation.studies.named("study").version >= version)
            time.sleep(rng.expovariate(20))
            process.kill()
            process.join()
            (process := processes.Process(**job)).start()
            for each in others:
                each.result()
            if victim != "server":
                process.join()
                assert process.exitcode == 0
        finally:
            process.kill()
            process.join()
        assert outputs(federation) == joint.clean
