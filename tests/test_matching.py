"""Whole studies whose parties spell their IDs differently, share none, or lack some people."""

import pytest

from ppdm.client.submission import ApprovesAll
from ppdm.common.basics.errors import InputError, StudyFailed
from tests.support.federation import eventually
from tests.support.people import population, split


class Notes(ApprovesAll):
    def __init__(self):
        self.agreed = []

    def approve_study(self, config, dataset, options, *, has_secret):
        self.agreed.append((config.id_matching, options.drop))


def with_nhs_numbers(table, form):
    numbers = [f"41425{person[-5:]}" for person in table["id"]]
    return table.assign(id=[form.format(n[:3], n[3:6], n[6:]) for n in numbers])


def test_a_study_with_no_overlap_is_explained_and_goes_on_once_it_is_amended(federation):
    tables = split(population())
    tables = {
        "hospital": with_nhs_numbers(tables["hospital"], "{} {} {}"),
        "insurer": with_nhs_numbers(tables["insurer"], "{}{}{}"),
    }
    config, notes = federation.open(tables=tables, classifiers=["cart"]).config, Notes()
    dropped = (tables["insurer"].columns[-1],)
    federation.step("insurer", approver=notes, drop=dropped)  # It never hears of the failure.
    with pytest.raises(StudyFailed) as failure:
        federation.submit("hospital")
    message = str(failure.value)
    assert "hospital's are 12 characters long (digits, spaces)" in message
    assert 'Try id_matching = "digits"' in message and "--amend" in message
    assert "414" not in message and "stack" not in message

    eventually(lambda: not any(federation.studies.named("study").folder.iterdir()))
    federation.studies.amend(config.replace(id_matching="digits"))
    reports = federation.run(each={"insurer": {"approver": notes}})
    assert reports["insurer"]["rows"]["matched"] == 380
    assert notes.agreed == [("exact", dropped), ("digits", dropped)]
    with pytest.raises(InputError, match="already ended"):
        federation.studies.amend(config)


def test_the_matching_is_fixed_once_a_party_has_released(federation):
    tables = split(population())
    config = federation.open(tables={p: tables[p] for p in ("hospital", "insurer")}).config
    federation.advance_to("releasing")
    federation.studies.amend(config.replace(id_matching="casefold"))
    federation.advance_to("releasing")
    federation.step("insurer")
    with pytest.raises(InputError, match="insurer already sent"):
        federation.studies.amend(config)


def test_parties_with_the_same_columns_are_told_that_tables_are_not_stacked(federation):
    table = split(population())["hospital"]
    federation.open(tables={"hospital": table[:150], "insurer": table[150:].iloc[:, ::-1]})
    message = str(federation.run()["insurer"])
    assert "hospital and insurer have the same columns" in message
    assert "does not stack tables" in message and "alike in form" in message
