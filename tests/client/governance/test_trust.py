"""Whoever runs the aggregator cannot get the study key by certifying or sealing keys itself."""

import pytest

from ppdm.client.governance.trust import checked_keys, fingerprint, own_key
from ppdm.client.transport.connection import Connection
from ppdm.client.transport.joining import join
from ppdm.client.transport.key_exchange import seal
from ppdm.common.basics.errors import PrivacyRefusal
from ppdm.common.protocol import certificates
from tests.support.people import population, split


def two_parties(federation, name="study", seed=0):
    tables = split(population(200, seed))
    del tables["pharmacy"]
    return federation.open(name, tables, classifiers=("cart",))


def invited_again(federation, party):
    return join(federation.folder / f"another {party}", federation.members.invite(party))


def test_a_changed_key_stops_studies_and_batches_until_it_is_trusted(clinic, capsys, tmp_path):
    federation = clinic.federation
    two_parties(federation, "first"), federation.run("first")
    with Connection(federation.homes["insurer"]) as connection:
        connection.renew()
    two_parties(federation, "renewed", seed=1)
    federation.step("hospital", study="renewed")
    assert federation.studies.named("renewed").participants["hospital"].uploads

    new = fingerprint(own_key(invited_again(federation, "insurer")))
    two_parties(federation, seed=2)
    before = clinic.sent
    score = ("score", "first", clinic.file, "--batch", "b", "--yes", "--out", tmp_path / "b")
    assert [clinic.submit(), clinic.command(*score)] == [3, 3]
    with pytest.raises(PrivacyRefusal, match="key of insurer has changed"):
        federation.submit("hospital", "renewed")
    assert " ".join(capsys.readouterr().err.split()).count(new) == 2
    assert (clinic.sent, federation.studies.named("study").key_id) == (before, None)

    assert [clinic.command("trust", party) for party in ("insure", "insurer")] == [2, 0]
    assert new in " ".join(capsys.readouterr().out.split())
    assert (clinic.submit("--no-wait"), clinic.received) == (6, {"tokens"})
    assert f"insurer   {new}" in capsys.readouterr().err


@pytest.mark.parametrize("fault", ["drawn by a stranger", "sealed to a stranger too"])
def test_a_party_that_only_receives_the_key_checks_who_else_holds_it(clinic, fault):
    federation = clinic.federation
    study, stranger = two_parties(federation), federation.homes["pharmacy"]
    keys = {party: own_key(federation.homes[party]) for party in study.participants}
    if fault == "drawn by a stranger":
        copies = seal(bytes(32), study.uid, keys, stranger)
    else:
        keys["insurer"] = own_key(stranger)
        copies = seal(bytes(32), study.uid, keys, federation.homes["insurer"])
    federation.studies.offer_key(study, "insurer", bytes(32), copies)
    with pytest.raises(PrivacyRefusal, match="study key was not drawn by"):
        federation.submit("hospital")
    assert clinic.sent == []


def test_a_party_checks_the_key_of_its_own_seat(federation):
    two_parties(federation)
    with Connection(home := federation.homes["hospital"]) as connection:
        state = connection.study("study")
    state.parties[0].certificate = certificates.pem(
        invited_again(federation, "hospital").certificate
    )
    with pytest.raises(PrivacyRefusal, match="not this party's"):
        checked_keys(home, state)
