"""A repeat is met before anything is counted, and one that is allowed is counted in the bounds."""

import json

import numpy as np
import pandas as pd
import pytest

from ppdm.client.governance.log import Ledger
from ppdm.common.basics.errors import PrivacyRefusal
from tests.client.steps.test_failed_releases import fresh_keys_and_noise  # noqa: F401
from tests.support.people import population

PEOPLE = population(600)


def open_study(federation, name, columns=("age", "claims"), people=PEOPLE, others=None, **config):
    tables = {"hospital": people[["id", "outcome", *columns]], **(others or {})}
    federation.open(name, tables, classifiers=("cart",), **config)


def sent(federation, study):
    entries = Ledger(federation.homes["hospital"].path).entries()
    return [entry.sent for entry in entries if entry.study == study]


def linked(federation, study):
    """Who is found by matching each released row to the nearest original of its class."""
    released = pd.read_parquet(federation.out("hospital", study) / "released.parquet")
    found = set()
    for outcome, rows in released.groupby("outcome"):
        true, distances = PEOPLE[PEOPLE["outcome"] == outcome], 0
        for name in set(released) - {"id", "outcome"}:
            noisy, own = ((c - c.mean()) / c.std() for c in (rows[name], true[name]))
            sign = np.sign(noisy.corr(own.set_axis(noisy.index)))
            distances += np.subtract.outer(sign * noisy.to_numpy(), own.to_numpy()) ** 2
        found |= set(rows["id"][true["id"].to_numpy()[distances.argmin(axis=1)] == rows["id"]])
    return found


def test_a_repeat_is_refused_before_the_tokens_or_else_once_they_matched(federation):
    open_study(federation, "first", people=PEOPLE[:300]), federation.submit("hospital", "first")
    for name, ceiling in (("plain", 1), ("joint", 0.2)):
        open_study(federation, name, max_joint_risk=ceiling)
        with pytest.raises(PrivacyRefusal, match=r"'first' was already sent .* 300 of these"):
            federation.submit("hospital", name)
        assert sent(federation, name) == []

    # Only the matching shows which people a new party brings.
    for name, people in (("same", PEOPLE[200:]), ("others", PEOPLE[300:450])):
        insurer = {"insurer": people[["id", "visits"]]}
        open_study(federation, name, others=insurer, max_joint_risk=0.2 if name == "same" else 1)
        outcome = federation.run(name)["hospital"]
        assert isinstance(outcome, PrivacyRefusal) == (name == "same")
    assert sent(federation, "same") == ["tokens"]

    PEOPLE[450:][["id", "outcome", "age"]].to_csv(federation.file("hospital", "plain"), index=False)
    assert federation.submit("hospital", "plain")["rows"]["matched"] == 150


def test_a_joint_study_chooses_among_the_columns_that_have_not_left(federation):
    open_study(federation, "first"), federation.submit("hospital", "first")
    open_study(federation, "joint", ("age", "claims", "doses", "ward"), max_joint_risk=0.09)
    federation.submit("hospital", "joint")
    released = pd.read_parquet(federation.out("hospital", "joint") / "released.parquet")
    assert {"id", "outcome"} < set(released) <= {"id", "outcome", "doses", "ward"}


def test_the_bounds_of_an_allowed_repeat_cover_every_copy(federation):
    def run(name, ceiling, **how):
        open_study(federation, name, max_joint_risk=ceiling)
        report = federation.submit("hospital", name, **how)
        record = json.loads((federation.out("hospital", name) / "record.json").read_text())
        merged, own = (
            report["joint_risk"]["bound"],
            report["parties"]["hospital"]["risk"]["linkage"],
        )
        assert (record["joint_risk"]["bound"], record["measures"][0]["value"]) == (merged, own)
        return merged, own

    first = run("first", 0.05)
    second, third = (run(name, 0.05, again=True) for name in ("second", "third"))
    for one, two, three in zip(first, second, third, strict=True):
        assert one + 0.015 < two <= 0.11 and two + 0.015 < three <= 0.16
    each = [linked(federation, name) for name in ("first", "second", "third")]
    assert max(map(len, each)) < len(set().union(*each)) <= 600 * third[0]
    pages = [
        (federation.out("hospital", n) / "report.html").read_text() for n in ("first", "third")
    ]
    assert ["over the joint ceiling" in page for page in pages] == [False, True]
