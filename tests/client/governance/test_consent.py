"""Consent to publishing stands only while the party still gives it, and the record follows."""

import json

import pytest

from ppdm.common.basics.errors import PrivacyRefusal
from ppdm.server.publishing.consent import table_to_publish
from tests.client.governance.test_erasure import erase


def record(clinic):
    return json.loads((clinic.out / "record.json").read_text())


def is_publishable(clinic):
    try:
        return bool(table_to_publish(clinic.federation.home, "study").rows)
    except PrivacyRefusal:
        return False


def test_it_can_be_withdrawn_and_given_again_and_a_publication_is_recorded(clinic):
    clinic.open()
    assert clinic.submit("--allow-publish") == 0 and is_publishable(clinic)
    assert clinic.command("allow-publish", "study", "--withdraw") == 0
    assert "has withdrawn its consent" in (clinic.out / "record.html").read_text()
    assert clinic.submit() == 0 and not is_publishable(clinic)
    assert clinic.command("allow-publish", "study") == 0 and is_publishable(clinic)
    assert record(clinic)["consents_to_publishing"] and not record(clinic)["is_published"]
    clinic.federation.home.database.record("published", study="study")
    assert clinic.command("status") == 0 and record(clinic)["is_published"]

    for policy in ("allow_publish = false", 'never_release = "ward"', 'exclude_ids = "gone.txt"'):
        clinic.policy(policy)
        assert clinic.command("status") == 0 and not is_publishable(clinic), policy
        clinic.policy("")
        assert clinic.command("status") == 0 and not is_publishable(clinic)
        assert clinic.command("allow-publish", "study") == 0


@pytest.mark.parametrize("retention", ["", "retention_days = 0"])
def test_a_later_opt_out_stops_it_until_they_are_erased(clinic, retention):
    clinic.open(), clinic.policy(retention)
    assert clinic.submit("--allow-publish") == 0
    clinic.policy('exclude_ids = "opt-outs.txt"')
    assert clinic.command("status") == 0 and not is_publishable(clinic)
    assert clinic.command("allow-publish", "study") == 3
    assert erase(clinic, "person-0-00007", "person-0-00008") == 0
    assert clinic.command("allow-publish", "study") == 0
    assert table_to_publish(clinic.federation.home, "study").rows == 198
