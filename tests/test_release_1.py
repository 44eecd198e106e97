"""Members cannot all upgrade on one day, so release 1 and this one work together."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from ppdm.client.transport.joining import join
from ppdm.common.basics.errors import StillWaiting
from ppdm.common.protocol.invitation import Invitation
from ppdm.server.engine import operations
from tests.support.commands import finish
from tests.support.federation import Federation, free_ports
from tests.support.people import PARTIES, population, split
from tests.support.release_1 import Release1


@pytest.fixture(scope="module")
def old(pytestconfig):
    """In pytest's cache, so that its kernels are compiled once."""
    return Release1(pytestconfig.cache.mkdir("release-1"))


def old_submit(old, federation, party, study="study"):
    places = ("--home", federation.homes[party].path, "--out", federation.out(party, study))
    return old.start("client", "submit", study, federation.file(party, study), "--yes", *places)


def report_of(federation, party):
    return json.loads((federation.out(party) / "report.json").read_text())


@pytest.mark.parametrize("outdated", [PARTIES, ("insurer",)], ids=["all", "one"])
def test_its_clients_finish_a_study_on_this_server(old, federation, outdated):
    people = population()
    people.loc[people.index % 20 == 0, "outcome"] = None
    federation.open(tables=split(people))
    clients = [old_submit(old, federation, party) for party in outdated]
    with ThreadPoolExecutor(3) as pool:
        newer = [
            pool.submit(federation.submit, p, share_units=True)
            for p in PARTIES
            if p not in outdated
        ]
        try:
            for client in clients:
                finish(client)
        finally:
            if not federation.studies.named("study").has_ended:
                federation.studies.cancel("study")
    for report in (report_of(federation, "insurer"), *(each.result() for each in newer)):
        assert report["rows"]["matched"] == 370
        assert report["models"]["cart"]["on_original"]["accuracy"] > 0.6
        assert report["patterns"]["original_patterns"] > 0
    assert (federation.out("hospital") / "predictions.csv").exists()
    assert 0 < operations.results_of(federation.home, "study").report.audit.exact_counts <= 370


def test_its_client_and_the_operator_are_told_who_must_upgrade(old, federation):
    federation.open("newer", max_joint_risk=0.09)
    federation.open("plain")
    assert (
        "needs a newer ppdm-client"
        in finish(old_submit(old, federation, "insurer", "newer"), 4).stderr
    )
    listed = finish(
        old.start("client", "status", "--home", federation.homes["insurer"].path)
    ).stdout
    assert "plain: aligning" in listed
    assert "'newer' needs a newer ppdm-client" in listed
    status = operations.status_of(federation.home, federation.studies.named("newer"))
    assert status.summary.startswith("Waiting for insurer to upgrade ppdm")
    with pytest.raises(StillWaiting, match="hospital, pharmacy to submit"):
        federation.submit("insurer", "newer", wait=False)


def test_these_clients_finish_a_study_on_its_server(old, tmp_path):
    home, (port, enrol_port) = ("--home", tmp_path / "old"), free_ports(2)
    ports = ("--port", port, "--enrol-port", enrol_port)
    finish(old.start("server", "init", "--host", "127.0.0.1", *ports, *home))
    server = old.start("server", "run", *home)
    try:
        assert '"listening"' in server.stderr.readline()
        with Federation(tmp_path) as parties:  # Its own server is never started.
            for party in PARTIES:
                invitation = finish(old.start("server", "invite", party, *home)).stdout
                parties.homes[party] = join(tmp_path / party, Invitation.decode(invitation))
            reports = {}
            for name, rows in (("study", 400), ("small", 120)):
                parties.open(name, split(population(rows, seed=rows)))
                file = tmp_path / "study.toml"
                keys = f'label = "outcome"\nparties = {list(PARTIES)}\nselection = "none"'
                file.write_text(f'name = "{name}"\nclassifiers = ["cart"]\n{keys}')
                finish(old.start("server", "open", file, *home))
                reports[name] = parties.run(name, share_units=True)["pharmacy"]
    finally:
        server.kill()
        server.wait()
    assert reports["study"]["rows"]["matched"] == 370
    assert reports["study"]["models"]["cart"]["on_original"]["accuracy"] > 0.6
    # Its audit has no budget, so where it would exceed one the parties go without.
    assert "declined" in reports["small"]["audit"]["reason"]
    assert reports["small"]["models"]["cart"]["on_released"]["rows"] > 0
