"""A party answers no query that asks for more than the study needs."""

import numpy as np
import pytest

from ppdm.client.governance.log import Ledger
from ppdm.client.store.workspace import Workspace
from ppdm.client.transport.connection import Connection
from ppdm.common.basics.errors import PrivacyRefusal
from ppdm.common.model.bands import Bands
from ppdm.common.model.linear import LinearModel, Term
from ppdm.common.model.queries import Band, Banding, Count
from ppdm.common.model.row_queries import Class, CrossCount, Items, LogOdds, Quantiles, Rules
from ppdm.common.model.tree import Feature, Node, Split, Tree
from ppdm.common.protocol.release_file import ReleaseFile
from ppdm.server.steps import audit, count, screen
from tests.support.federation import Federation
from tests.support.people import population, split
from tests.support.tampering import tamper


def ladder(thresholds):
    """A tree that cuts the insurer's claims at each threshold."""
    nodes = []
    for threshold in thresholds:
        split = Split(feature=0, children=(len(nodes) + 1, len(nodes) + 2), threshold=threshold)
        nodes += [Node(people=99, weights=(1, 1), split=split), Node(people=99, weights=(1, 1))]
    claims = Feature(party="insurer", column="claims", kind="number")
    return Tree(algorithm="cart", classes=("a", "b"), features=(claims,), nodes=(*nodes, nodes[-1]))


class Declined(Exception):
    pass


@pytest.fixture(scope="module")
def waiting(tmp_path_factory):
    """A study in each phase that asks queries, in which the insurer marks its plan sensitive."""
    with Federation(tmp_path_factory.mktemp("queries")) as federation:
        federation.start().join()
        federation.open("auditing", classifiers=("cart", "logistic"))
        federation.open("screening", split(population(seed=1)), max_joint_risk=0.2)
        federation.open(
            "tabulating", split(population(seed=2)), classifiers=[], odds_ratios=["insurer.plan"]
        )
        for phase in ("auditing", "screening", "tabulating"):
            federation.advance_to(phase, phase, each={"insurer": {"sensitive": ["plan"]}})
        yield federation


def refusal_of(federation, step, phase, change, caplog):
    """In the insurer's words. Nothing may have been logged, and so nothing sent."""
    log = Ledger(federation.homes["insurer"].path)
    before = log.entries()
    with (
        pytest.MonkeyPatch.context() as patch,
        pytest.raises((Declined, PrivacyRefusal)) as refused,
    ):
        tamper(patch, step, change)
        patch.setattr(Connection, "decline_audit", lambda *_: (_ for _ in ()).throw(Declined()))
        federation.submit("insurer", phase, wait=False)
    assert log.entries() == before
    return caplog.records[-1].getMessage() if refused.type is Declined else str(refused.value)


def test_each_kind_of_excess_in_the_audit_is_declined(waiting, caplog):
    uid = waiting.studies.named("auditing").uid
    release = ReleaseFile(Workspace(waiting.homes["insurer"].path, uid).release_file)
    middle = float(np.median(np.unique(release.features().numbers["claims"].values)))
    claims, plan, age = (
        Items(party=party, column=column, width=5, used=4)
        for party, column in (("insurer", "claims"), ("insurer", "plan"), ("hospital", "age"))
    )

    def rules(tree, *names):
        return [Rules(model=name, classes=2, tree=tree) for name in names]

    def log_odds(column):
        term = Term(party="insurer", column=column, other=[0], missing=[0])
        linear = LinearModel(classes=("a", "b"), intercept=[0], terms=[term])
        return [LogOdds(model="logistic", linear=linear, step=0.1, spans={"insurer": (0, 1)})]

    for asked, words in [
        (log_odds("id"), "a term reads something that did not leave"),
        (log_odds("claims"), "a term takes a column for another kind"),
        (log_odds("plan") * 2, "more linear models"),
        ([CrossCount(digits=[claims.replace(column="id"), age])], "did not leave"),
        ([CrossCount(digits=[claims.replace(used=2), age])], "understates"),
        ([CrossCount(digits=[claims, claims])], "own columns"),
        ([CrossCount(digits=[plan, age])], "exact counts of a sensitive column"),
        ([CrossCount(digits=[plan, age], rho=0.4)], "more than the epsilon"),
        ([CrossCount(digits=[claims, age])] * 50, "exact counts about 370 people"),
        (
            [CrossCount(digits=[Quantiles(party="insurer", column="claims", width=8), age])],
            "no place",
        ),
        (rules(ladder([middle] * 1000), "cart"), "more rules than 370 people"),
        (rules(ladder([middle, middle + 1e-9]), "cart"), "fewer than 10 people"),
        (rules(ladder([middle]), "a", "b", "c"), "more trees"),
        (rules(ladder([middle]), "cart", "cart 2"), "more trees"),
    ]:
        assert words in refusal_of(waiting, audit, "auditing", lambda _, asked=asked: asked, caplog)


def test_each_kind_of_excess_in_the_screening_is_refused(waiting, caplog):
    claims, plan = (Quantiles(party="insurer", column=name, width=8) for name in ("claims", "plan"))
    label = Class(party="hospital", width=2)
    for asked, words in [
        ([CrossCount(digits=[claims, label])] * 60, "exact counts about 370 people"),
        ([CrossCount(digits=[plan, label])], "marked sensitive"),
        ([CrossCount(digits=[claims])], "own columns"),
        ([CrossCount(digits=[claims, label], trained_at="insurer")], "label that this party lacks"),
        (
            [
                Banding(
                    party="insurer", column="plan", bands=4, rho=0.01, delta=1e-12, is_shown=True
                )
            ],
            "units",
        ),
    ]:
        assert words in refusal_of(
            waiting, screen, "screening", lambda _, asked=asked: asked, caplog
        )


def test_a_private_study_answers_nothing_but_the_agreed_noisy_counts(waiting, caplog):
    def counting(column, rho):
        return Count(
            digits=[Band.of(Bands.listed("insurer", column, "category", ["gold"]))], rho=rho
        )

    exact = CrossCount(
        digits=[
            Quantiles(party="insurer", column="claims", width=2),
            Class(party="hospital", width=2),
        ]
    )
    for asked, words in [
        ([exact], "no place in tabulating"),
        ([counting("claims", 0.01)], "does not name"),
        ([counting("plan", 0.2)] * 2, "more than the epsilon of 4"),
        (
            [Banding(party="insurer", column="plan", bands=4, rho=0.01, delta=0.5)],
            "more than the epsilon",
        ),
    ]:
        assert words in refusal_of(
            waiting, count, "tabulating", lambda _, asked=asked: asked, caplog
        )


def test_a_round_is_bound_to_the_queries_that_were_first_answered(waiting, monkeypatch, caplog):
    with monkeypatch.context() as patch:
        patch.setattr(Connection, "upload", lambda *_: 1 / 0)
        with pytest.raises(ZeroDivisionError):
            waiting.submit("insurer", "auditing")

    assert "not the one that" in refusal_of(
        waiting, audit, "auditing", lambda asked: asked[1:], caplog
    )


def test_a_malformed_audit_is_declined_and_the_study_ends_without_it(federation, monkeypatch):
    federation.open()
    federation.advance_to("auditing")
    tamper(monkeypatch, audit, lambda _: [])

    assert "insurer declined" in federation.submit("insurer")["audit"]["reason"]
    assert "audit answers" not in [
        e.sent for e in Ledger(federation.homes["insurer"].path).entries()
    ]
