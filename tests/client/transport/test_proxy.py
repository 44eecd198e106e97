"""Only what a route would be. Nothing here connects."""

import pytest

from ppdm.client.transport.proxy import Route, checked_proxy
from ppdm.server.store.settings import ServerSettings


@pytest.mark.parametrize(
    ("host", "is_direct"),
    [
        ("192.0.2.7", True),
        ("192.0.2.200", False),
        ("2001:db8::5", True),
        ("ppdm.example.org", True),
        ("ppdm.example.net", False),
    ],
)
def test_no_proxy_takes_names_and_ranges(monkeypatch, host, is_direct):
    monkeypatch.setenv("https_proxy", "http://127.0.0.1:3128")
    monkeypatch.setenv("no_proxy", ".example.org, 192.0.2.0/25,2001:db8::/32,nonsense/9")
    assert (Route(host, 7443, None).proxy is None) == is_direct


@pytest.mark.parametrize("login", ["ann@site:p%40ss", "ann%40site:p@ss"])
def test_a_login_may_hold_an_at_sign(login):
    assert checked_proxy(f"{login}@127.0.0.1:3128") == "http://ann%40site:p%40ss@127.0.0.1:3128"


def test_an_address_is_stored_as_grpc_spells_it():
    assert ServerSettings(host="[2001:DB8:0:0::05]", port=1, enrol_port=2).host == "2001:db8::5"
