"""One party of a federation, driven through ppdm-client's commands in the test's process."""

import sys

import pytest

from ppdm.client.cli import main as cli
from ppdm.client.governance.log import Ledger
from ppdm.client.transport.connection import Connection
from tests.support.people import population

COLUMNS = ["id", "age", "ward", "plan", "outcome"]


class Clinic:
    """The hospital, which `open` makes a study's only party."""

    def __init__(self, federation, monkeypatch):
        self.federation, self.monkeypatch = federation, monkeypatch
        self.home, self.file = federation.homes["hospital"].path, federation.file("hospital")

    def open(self, name="study", seed=0, **config):
        tables = {"hospital": population(200, seed)[COLUMNS]}
        return self.federation.open(name, tables, **{"classifiers": ("cart",)} | config)

    def policy(self, text):
        (self.home / "policy.toml").write_text(text)
        if "opt-outs" in text:
            (self.home / "opt-outs.txt").write_text("PERSON-0-00007\nperson-0-00008\nnobody\n")

    def command(self, *arguments):
        line = ["ppdm-client", *map(str, arguments), "--home", str(self.home)]
        self.monkeypatch.setattr(sys, "argv", line)
        with pytest.raises(SystemExit) as ended:
            cli.main()
        return ended.value.code

    def submit(self, *flags):
        flags = ("--max-joint-risk", 1, *flags)
        return self.command("submit", "study", self.file, "--yes", "--out", self.out, *flags)

    @property
    def out(self):
        return self.federation.out("hospital")

    @property
    def sent(self):
        return [entry.sent for entry in Ledger(self.home).entries()]

    @property
    def received(self):
        return set(self.federation.studies.named("study").participants["hospital"].uploads)

    def stop_before_upload(self, **options):
        """With the release stored and logged, as when the connection drops."""
        self.federation.advance_to("releasing", **options)
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(Connection, "upload", lambda *_: 1 / 0)
            with pytest.raises(ZeroDivisionError):
                self.federation.submit("hospital", **options)
