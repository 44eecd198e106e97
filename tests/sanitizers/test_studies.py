"""Every method through the real client and server."""

import pytest

import ppdm
from ppdm.sanitizers.registry import METHODS
from tests.sanitizers.frames import people
from tests.support.sweeps import mostly_soak

SETTINGS = {
    "mondrian": {"l": "2", "spread": "true"},
    "microaggregation": {"algorithm": "mdav"},
    "overlapped-slicing": {"quasi_identifiers": "information-gain"},
}


@pytest.mark.parametrize(
    "method", mostly_soak(METHODS, "rank-swap", "mondrian", "rotation", "slicing")
)
def test_a_whole_study(method):
    frame = people(600, missing=0.02).rename_axis("id").reset_index()
    parties = {
        "a": frame[["id", "age", "town", "pay", "y"]],
        "b": frame[["id", "weight", "job", "visits", "y"]],
    }
    options = {"method": method, "settings": SETTINGS.get(method, {}), "baseline": False}
    options |= {"max_joint_risk": 1, "classifiers": ["cart", "c45"]}
    report = ppdm.simulate(parties, id="id", label="y", seed=1, **options).to_dict()
    assert report["rows"]["matched"] == 600
    for party in report["parties"].values():
        assert party["method"] == method
        if method in ("rotation", "none"):
            assert party["risk"]["linkage"] > 0.9
        elif method != "ipso":
            assert max(party["risk"]["linkage"], party["risk"]["interval"]) <= 0.2
    scores = report["models"]["cart"]["on_released"]
    assert scores["accuracy"] > scores["majority_rate"]
