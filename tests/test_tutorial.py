"""docs/tutorial.md, with the server and each party as a process of its own."""

import json
import os
import pty
import re
import signal

import pandas as pd

from tests.support.commands import finish, run, running_server, start
from tests.support.federation import free_ports
from tests.support.people import PARTIES, population, split
from tests.support.pooled import Pooled


def test_four_processes_give_every_party_the_same_figures(tmp_path):
    tables = split(population(500))
    for party, table in tables.items():
        table.to_csv(tmp_path / f"{party}.csv", index=False)
    study = tmp_path / "study.toml"
    terms = {"name": "trial", "label": "outcome", "parties": PARTIES}
    study.write_text("".join(f"{key} = {json.dumps(value)}\n" for key, value in terms.items()))
    home, (port, enrol_port) = ("--home", tmp_path / "server"), free_ports(2)
    # These would divert a loopback channel if the client let them.
    proxied = os.environ | dict.fromkeys(("http_proxy", "https_proxy"), "http://127.0.0.1:9")

    def submit(party, *flags):
        file, out = tmp_path / f"{party}.csv", tmp_path / f"{party}-out"
        return (
            "ppdm-client",
            "submit",
            "trial",
            file,
            "--home",
            tmp_path / party,
            "--out",
            out,
            *flags,
        )

    run(
        "ppdm-server",
        "init",
        "--host",
        "localhost",
        "--port",
        port,
        "--enrol-port",
        enrol_port,
        *home,
    )
    assert "never replaced" in run("ppdm-server", "init", "--host", "x", *home, status=2).stderr
    with running_server(home[1]) as server:
        for party in PARTIES:
            invitation = run("ppdm-server", "invite", party, *home).stdout
            assert len(invitation.split()) == 1
            run(
                "ppdm-client",
                "join",
                "-",
                "--home",
                tmp_path / party,
                typed=invitation,
                env=proxied,
            )
        run("ppdm-server", "open", study, *home)

        assert "--yes" in run(*submit("hospital"), status=2).stderr
        keyboard, terminal = pty.openpty()
        os.write(keyboard, b"n\n")
        assert "leaves unchanged" in run(*submit("hospital"), status=3, stdin=terminal).stdout
        assert "Nothing" in run("ppdm-client", "log", "--home", tmp_path / "hospital").stdout
        os.write(keyboard, b"y\n")
        waiting = run(*submit("hospital", "--no-wait"), status=6, stdin=terminal)
        assert "insurer, pharmacy" in waiting.stderr
        status = json.loads(run("ppdm-server", "status", "trial", "--json", *home).stdout)
        assert status["waiting_for"] == ["insurer", "pharmacy"]

        # A shell's background job inherits an ignored Ctrl-C, and would pass that on.
        # No preexec_fn mends that, as gRPC's threads can crash a forked child.
        inherited = signal.signal(signal.SIGINT, signal.default_int_handler)
        interrupted, said = start(*submit("insurer", "--yes")), ""
        signal.signal(signal.SIGINT, inherited)
        while "Waiting for pharmacy" not in said:
            line = interrupted.stderr.readline()
            assert line, (interrupted.wait(), said)
            said += line
        interrupted.send_signal(signal.SIGINT)
        finish(interrupted, status=130)

        clients = [start(*submit(party, "--yes", "--allow-publish")) for party in PARTIES]
        summaries = [finish(client).stdout for client in clients]
        server.send_signal(signal.SIGTERM)
        log = finish(server).stderr

    reports = [json.loads((tmp_path / f"{p}-out" / "report.json").read_text()) for p in PARTIES]
    assert reports[0].pop("alone").keys() == {"boosted", "cart", "c45"}
    assert reports[0].pop("combined")["auc"] > 0.65
    assert reports[0] == reports[1] == reports[2]
    assert reports[0]["rows"]["matched"] == 470
    assert reports[0]["models"]["cart"]["on_original"]["accuracy"] > 0.65
    assert all("The joint bound is" in summary for summary in summaries)
    assert re.search("Leaves: age.*Stays here: ", summaries[0] + summaries[2], re.DOTALL)
    folders = {party: tmp_path / f"{party}-out" for party in PARTIES}
    pooled, bound = (
        Pooled(tables, folders, reports[0], "id", "outcome"),
        reports[0]["joint_risk"]["bound"],
    )
    direct, error = pooled.bound(copies=8), 0.005
    # The study's figure is the top of an interval, from scores that are rounded up by a tenth.
    assert direct - 2 * error < bound < 1.1 * direct + 5 * error
    assert max(pooled.attacked()) < bound <= 0.09
    assert all("Hiding failure" in summary and "\x1b" not in summary for summary in summaries)
    assert json.loads(log.splitlines()[-1])["event"] == "stopped"

    released = pd.read_parquet(tmp_path / "insurer-out" / "released.parquet")
    left = [
        f["column"] for f in reports[0]["features"] if f["released"] and f["party"] == "insurer"
    ]
    assert sorted(released) == sorted(["id", *left])
    assert set(released["id"]) == set.intersection(*(set(t["id"]) for t in tables.values()))
    entries = json.loads(run("ppdm-client", "log", "--json", "--home", tmp_path / "insurer").stdout)
    sent = [entry["sent"] for entry in entries["entries"]]
    assert sent[1] == "noisy counts"
    assert [each for each in sent if each != "noisy counts"] == [
        "tokens",
        "counts",
        "counts",
        "masked scores",
        "release",
        "consent to publish",
        "audit answers",
    ]

    run("ppdm-server", "report", "trial", "--out", tmp_path / "operator", *home)
    assert json.loads((tmp_path / "operator" / "report.json").read_text()) == reports[0]
    run("ppdm-server", "publish", "trial", "--out", tmp_path / "public.csv", *home)
    public = pd.read_csv(tmp_path / "public.csv")
    assert len(public) == 470
    assert public.drop(columns="outcome").value_counts(dropna=False).min() >= 1 / 0.09
    assert (
        "stopped" in run("ppdm-client", "doctor", "--home", tmp_path / "insurer", status=4).stderr
    )
