"""The masked sum that scores: its answers, and what the aggregator sees of it."""

import hashlib
import io
from itertools import count

import numpy as np
import pytest
from scipy import stats

from ppdm.client.scoring.parts import MaskedScoring
from ppdm.common.basics.errors import StudyFailed
from ppdm.common.data.table import Numbers, Table
from ppdm.common.model.linear import LinearModel, Slope, Term
from ppdm.common.model.tree import Feature, Node, Split, Tree
from ppdm.common.protocol import scoring
from ppdm.common.protocol.scoring import ScoringPlan
from ppdm.secure.keys import StudyKey
from ppdm.secure.masked_sum import MaskedSum
from ppdm.server.steps.masked_predictions import add_up

PARTIES = ("a", "b", "c")


def fork(feature, children):
    split = Split(feature=feature, children=children, threshold=0.0, percentile=50)
    return Node(people=40, weights=(1, 1), split=split)


TREE = Tree(
    algorithm="cart",
    classes=("no", "yes"),
    features=[Feature(party=party, column="x", kind="number") for party in PARTIES],
    nodes=(
        *(fork(0, (1, 2)), fork(1, (3, 4)), fork(1, (5, 6)), fork(2, (7, 8))),
        *(Node(people=10, weights=(10 - yes, yes)) for yes in (3, 4, 5, 1, 2)),
    ),
)
SLOPE = Slope(low=-9, high=9, centre=0, per_unit=(0.5,))
LINEAR = LinearModel(
    classes=TREE.classes,
    intercept=(-1,),
    terms=[Term(party=p, column="x", slope=SLOPE, other=(0,), missing=(0,)) for p in PARTIES],
)


def plan_of(party, tree=TREE):
    linear = {"logistic": LINEAR.part_of(party, with_intercept=party == "a")}
    return ScoringPlan(
        classes=TREE.classes, label_holders=("b",), trees={"cart": tree}, linear=linear, left_out={}
    )


PLANS = {party: plan_of(party) for party in PARTIES}


def key_of(number):
    return StudyKey(hashlib.sha256(str(number).encode()).digest())


def uploads(key, values, plans=PLANS, unseen=0):
    """`values` has a row for each person and a column for each party."""
    sent = []
    for party, column in zip(PARTIES, np.array(values, float).T, strict=True):
        table = Table({f"{party}.x": Numbers(column)})
        plan, points = plans[party], np.zeros((len(column), 0), np.int32)
        scoring = MaskedScoring(key, plan, len(column))
        parts = scoring.parts(party, table, table, points, unseen, hides=party == "a")
        masks = (MaskedSum(key, f"{plan.shape()} {n}", PARTIES, party) for n in count())
        sent.append(b"".join(next(masks).masked(words).tobytes() for words in parts))
    return sent


def added(sent, people):
    result = io.BytesIO()
    add_up(PLANS["a"], people, list(map(io.BytesIO, sent)), result)
    return result.getvalue()


def test_the_label_holder_reads_each_persons_leaf_and_log_odds(monkeypatch):
    monkeypatch.setattr(scoring, "_BLOCK_WORDS", 13)  # Two people to a block.
    values = [[-1, -1, -1], [-1, -1, 1], [-1, 1, 0], [1, -1, 0], [99, 1, 1]]
    result = added(uploads(key_of(0), values, unseen=11), 5)
    shares, _, _, unseen = MaskedScoring(key_of(0), PLANS["b"], 5).read(result)
    assert shares["cart"][:, 1].tolist() == [0.1, 0.2, 0.3, 0.4, 0.5]
    log_odds = np.array([-2.5, -1.5, -1, -1, 4.5])
    np.testing.assert_allclose(shares["logistic"][:, 1], 1 / (1 + np.exp(-log_odds)), atol=1e-10)
    assert unseen == 33


def views(person, unseen, keys):
    """All that the aggregator gets and can add up, for each scoring of this one person."""
    rows = []
    for number in keys:
        sent = uploads(key_of(number), [person], unseen=unseen)
        a, b, c = (np.frombuffer(part, "<u8") for part in sent)
        rows.append(np.concatenate([a, b, c, a + b, a + c, b + c, a - b, b - c, a + b + c]))
    return np.array(rows)


def test_the_aggregator_sees_the_same_distribution_for_two_very_different_people():
    """They meet opposite conditions at every party, and their log odds are 27 apart."""
    first, second = views([-9, -9, -9], 0, range(400)), views([9, 9, 9], 10, range(400, 800))
    leaves, words = len(TREE.leaves), PLANS["a"].width + scoring.TOTALS
    p_values = []
    for seen in (first, second):
        is_zero = seen == 0
        assert not is_zero[:, :-words].any()
        assert (is_zero[:, -words:][:, :leaves].sum(axis=1) == 1).all()
        p_values.append(stats.chisquare(is_zero[:, -words:][:, :leaves].sum(axis=0)).pvalue)
        for column in seen.T:
            if len(column := column[column != 0]):  # Both ends of each word are uniform.
                p_values.append(stats.kstest(column / 2.0**64, "uniform").pvalue)
                p_values.append(stats.chisquare(np.bincount((column % 8).astype(int))).pvalue)
    p_values += [stats.ks_2samp(*pair).pvalue for pair in zip(first.T, second.T, strict=True)]
    assert min(p_values) > 0.01 / len(p_values)


def test_people_in_one_batch_who_share_a_leaf_do_not_share_a_place():
    result = np.frombuffer(added(uploads(key_of(0), [[1, 1, 1]] * 2000), 2000), "<u8")
    places, log_odds = result[: -scoring.TOTALS].reshape(2000, 2).T
    assert stats.chisquare(np.bincount(places.astype(int))).pvalue > 0.001
    assert len(set(log_odds)) == 2000


def test_a_party_that_is_shown_another_tree_leaves_no_zero_to_count():
    others = [feature.replace(party="a") for feature in TREE.features]
    shown = PLANS | {"c": plan_of("c", TREE.replace(features=others))}
    sent = uploads(key_of(0), [[-1, -1, -1]], shown)
    assert sum(np.frombuffer(part, "<u8") for part in sent).all()
    with pytest.raises(StudyFailed, match="do not add up"):
        added(sent, 1)
