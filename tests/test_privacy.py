"""What the server, and each other party, must never get."""

import hashlib
import json
import logging
import struct
from contextlib import suppress

import grpc
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from ppdm.client.store.workspace import Workspace
from ppdm.common.protocol import certificates
from ppdm.common.v1 import federation_pb2 as wire
from ppdm.secure.keys import StudyKey
from ppdm.secure.tokens import sorted_tokens
from ppdm.server.engine import operations
from ppdm.server.rpc.guard import Guard
from ppdm.server.store.studies import Studies
from tests.support.federation import Federation
from tests.support.people import PARTIES, population, split
from tests.support.scoring import score_together

NAMES = {
    "north": "planted-north",
    "south": "planted-south",
    "west": "planted-west",
    "gold": "planted-gold",
    "basic": "planted-basic",
}
NUMBERS = (1234.56789, 987.654321)


def planted():
    people = population().replace(NAMES)
    people["claims"] += np.random.default_rng(0).random(len(people))
    people.loc[50:59, "claims"] = NUMBERS[0]
    people.loc[60, "doses"] = NUMBERS[1]  # The column's maximum, which the disguise is made from.
    people.loc[70, "ward"] = "planted-rare"
    people.loc[0, "plan"] = "planted-unmatched"
    return people


def every_byte_in(folder):
    found = []
    for path in folder.rglob("*"):
        with suppress(FileNotFoundError, IsADirectoryError):
            found.append(path.read_bytes())
    return b"".join(found)


KINDS = {
    "plain": {"classifiers": ["scorecard", "cart"]},
    "joint": {"classifiers": ["scorecard", "cart"], "max_joint_risk": 0.2},
    "private": {"classifiers": ["scorecard"], "cohort": {"hospital.age": {"min": 40}}},
}


@pytest.mark.parametrize("kind", KINDS)
def test_nothing_planted_reaches_the_server_in_a_study_or_its_scoring(
    kind, tmp_path, monkeypatch, caplog
):
    received, real = [], Guard.intercept_service

    def recording(guard, continuation, details):
        handler = real(guard, continuation, details)
        decode = handler.request_deserializer
        return handler._replace(
            request_deserializer=lambda data: received.append(data) or decode(data)
        )

    monkeypatch.setattr(Guard, "intercept_service", recording)
    caplog.set_level(logging.DEBUG, "ppdm")
    stored, move = bytearray(), Studies.move

    def keeping(studies, study, *more, **columns):
        stored.extend(every_byte_in(study.folder))
        move(studies, study, *more, **columns)

    monkeypatch.setattr(Studies, "move", keeping)
    people = planted()
    people.loc[people.index % 15 == 0, "outcome"] = None
    with Federation(tmp_path) as federation:
        study = federation.start().join().open(tables=split(people), **KINDS[kind])
        assert federation.run()["insurer"]["rows"]["matched"] == 370
        scored = score_together(federation, people[40:80].drop(columns="outcome"), "new")
        assert len(scored["hospital"].dropna()) == 40
    stored += every_byte_in(federation.home.path)
    logs = str([vars(record) for record in caplog.records]).encode()

    secrets = [b"planted", b"person-", bytes(range(32)), bytes(range(32)).hex().encode()]
    ids = [f"{prefix}{i}".encode() for i in people["id"] for prefix in ("", "ID ")]
    secrets += [hashlib.blake2b(text, digest_size=16).digest() for text in ids]
    # The search can find a token: those under the study's key are there, and no other key's.
    key = Workspace(federation.homes["hospital"].path, study.uid).record.key
    someone = pa.array([people["id"][100]], pa.large_string())
    assert sorted_tokens(key, someone)[0] in b"".join(received)
    secrets += [sorted_tokens(StudyKey(drawn), someone)[0] for drawn in (b"", bytes(32))]
    secrets += [struct.pack("<d", number) for number in (*NUMBERS, *people["claims"])]
    secrets += [str(number)[:7].encode() for number in NUMBERS]
    for home in federation.homes.values():
        secrets.append(certificates.key_pem(home.key).splitlines()[2])
        sent = Workspace(home.path, study.uid).record.release
        for units in sent.disguise.numbers.values() if sent else ():
            # Levels are round numbers, and one alone would be found by chance.
            secrets += [repr(units.factor).encode(), f'"low":{units.low!r}'.encode()]
            for listed in (units.levels.values, units.levels.cuts):
                secrets.append(",".join(map(repr, listed[:4])).encode())
    for place in (b"".join(received), stored, logs):
        assert b"tokens received" in place or b"claims" in place
        assert [secret for secret in secrets if secret in place] == []


@pytest.mark.parametrize("method", ["controlled-noise", "none"])
def test_a_party_sees_real_units_only_for_its_own_columns_and_shared_ones(federation, method):
    people = planted()
    people["outcome"] = np.where(
        (people["claims"] > 900)
        ^ (people["plan"] == "planted-gold") & (people["ward"] != "planted-west"),
        "a",
        "b",
    )
    federation.open(tables=split(people), selection="none")
    settings = {} if method == "none" else {"strength": 0.1}
    federation.run(
        method=method, settings=settings, max_risk=1, each={"hospital": {"share_units": True}}
    )

    def features(party):
        tree = json.loads((federation.out(party) / "model-cart.json").read_text())
        cuts = [node["split"] for node in tree["nodes"] if node["split"]]
        return {
            feature["column"]: (
                feature["units"],
                [c["threshold"] for c in cuts if c["feature"] == i],
            )
            for i, feature in enumerate(tree["features"])
        }

    units, thresholds = features("insurer")["claims"]
    assert units == "real"
    assert min(abs(threshold - 900) for threshold in thresholds) < 30
    assert not set(thresholds) & set(people["claims"])
    assert b"planted-gold" in (federation.out("insurer") / "rules.txt").read_bytes()

    units, thresholds = features("pharmacy")["claims"]
    assert (units, set(thresholds)) == ("hidden", {None})
    assert features("pharmacy")["ward"][0] == "real"
    request = wire.DownloadRequest(study="study", kind=wire.DOWNLOAD_KIND_FINDINGS)
    sent = b"".join(chunk.data for chunk in federation.stub("pharmacy").Download(request))
    operators = operations.results_of(federation.home, "study").view_for(None).model_dump_json()
    for seen in (every_byte_in(federation.out("pharmacy")), sent, operators.encode()):
        assert b"planted-west" in seen
        assert b"planted-gold" not in seen
        assert b"planted-basic" not in seen


def test_only_label_holders_get_predictions_under_their_own_ids(federation):
    people = population(600)
    truth = people.set_index("id")["outcome"]
    people.loc[people.index % 6 == 0, "outcome"] = None
    federation.open(tables=split(people))
    report = federation.run()["hospital"]

    assert [(federation.out(party) / "predictions.csv").exists() for party in PARTIES] == [
        True,
        False,
        False,
    ]
    request = wire.DownloadRequest(study="study", kind=wire.DOWNLOAD_KIND_PREDICTIONS)
    with pytest.raises(grpc.RpcError) as refusal:
        list(federation.stub("insurer").Download(request))
    assert refusal.value.code() == grpc.StatusCode.PERMISSION_DENIED

    assert (federation.out("hospital") / "predictions.csv").stat().st_mode & 0o077 == 0
    predictions = pd.read_csv(federation.out("hospital") / "predictions.csv", index_col="id")
    assert set(predictions.index) == set(people["id"][12::6])
    unmatched, matched = predictions[predictions["cart"].isna()], predictions.dropna()
    assert set(unmatched.index) == set(people["id"][12:30:6])
    assert len(matched) == report["rows"]["unlabelled"]
    assert (matched["cart"] == truth[matched.index]).mean() > 0.65
    assert np.allclose(matched.filter(like="c45").select_dtypes("number").sum(axis=1), 1, atol=1e-5)
