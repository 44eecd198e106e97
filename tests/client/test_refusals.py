"""The others hear that a party has refused, but not why, and it can still come back."""

import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from ppdm.client import study as participation
from ppdm.common.basics.errors import PrivacyRefusal, StillWaiting
from ppdm.server.engine.operations import status_of
from tests.client.governance.test_trust import two_parties


def test_the_others_stop_waiting_and_a_stale_refusal_does_not_stop_them(federation, monkeypatch):
    def status():
        return status_of(federation.home, federation.studies.named("study"))

    two_parties(federation)
    with pytest.raises(PrivacyRefusal, match="max-joint-risk"):
        federation.submit("insurer", max_joint_risk=0.09)
    assert status().parties["insurer"].refused and status().phase == "aligning"
    assert "risk" not in status().model_dump_json() + str(federation.home.database.events())
    with monkeypatch.context() as patch, pytest.raises(StillWaiting, match="insurer refused"):
        patch.setattr(participation, "_TIME_TO_COME_BACK", 0.1)
        federation.submit("hospital")

    with ThreadPoolExecutor(1) as pool:
        waiting = pool.submit(federation.submit, "hospital")
        time.sleep(0.5)
        assert not waiting.done()
        federation.submit("insurer")
        assert waiting.result()["rows"]["matched"] == 180
    assert not status().parties["insurer"].refused
