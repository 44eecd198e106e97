"""The count, and the differencing attack on it, from the aggregator's view and from a party's."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy import stats

from ppdm.secure.count import CountPlan
from ppdm.secure.keys import StudyKey
from ppdm.secure.masked_sum import MaskedSum, total

SENDERS = ("hospital", "insurer")
quick = settings(derandomize=True, deadline=None, max_examples=50, database=None)


def parts_of(plan, codes, run=0):
    key = StudyKey(run.to_bytes(32))
    return [
        plan.part(
            MaskedSum(key, "q", plan.senders, party),
            np.asarray(own, np.int32),
            f"{party} {run}".encode(),
        )
        for party, own in zip(plan.senders, codes, strict=True)
    ]


@quick
@given(
    arrays(np.int32, st.tuples(st.integers(1, 3), st.integers(0, 60)), elements=st.integers(-1, 2)),
    st.sampled_from([None, 1e9]),
)
def test_without_noise_a_count_is_the_table_of_those_whom_nobody_leaves_out(digits, rho):
    senders = ("a", "b", "c")[: len(digits)]
    plan = CountPlan(digits.shape[1], (3,) * len(digits), senders, rho)
    strides = 3 ** np.arange(len(digits))[::-1, None]
    parts = parts_of(plan, np.where(digits < 0, -1, digits * strides))

    expected = np.zeros(plan.shape, int)
    np.add.at(expected, tuple(digits[:, (digits >= 0).all(axis=0)]), 1)
    assert np.array_equal(plan.table(parts, "q", b"secret"), expected)
    assert {len(part) for part in parts} == {plan.words}


@pytest.mark.parametrize("senders", [SENDERS[:1], SENDERS], ids=["at home", "across parties"])
def test_the_noise_is_unbiased_and_of_the_stated_variance(senders):
    plan = CountPlan(50, (3000,), senders, rho=0.05)
    table = plan.table(parts_of(plan, np.zeros((len(senders), 50))), "q", b"secret")

    noise = table - np.eye(1, 3000)[0] * 50
    assert abs(noise.mean()) < 4 * (plan.variance / 3000) ** 0.5
    assert noise.var() == pytest.approx(plan.variance, rel=0.1) and plan.variance == 20 * len(
        senders
    )


def test_the_same_parts_give_the_same_table_and_other_parts_other_noise():
    plan, codes = CountPlan(50, (40,), SENDERS, rho=0.05), np.zeros((2, 50))
    first, again, other = (parts_of(plan, codes, run) for run in (1, 1, 2))

    def own_noise(parts):
        return plan.table(parts, "q", b"secret") - np.bincount(total(parts)[:-1].clip(max=40))[:40]

    assert all(map(np.array_equal, first, again))
    assert np.array_equal(own_noise(first), own_noise(again))
    assert abs(np.corrcoef(own_noise(first), own_noise(other))[0, 1]) < 0.5


def test_junk_hides_a_persons_codes_and_who_left_them_out():
    plan = CountPlan(4000, (4,), SENDERS, None)
    for codes in ([[-1], [3]], [[0], [-1]], [[-1], [-1]]):
        sums = total(parts_of(plan, np.repeat(codes, 4000, axis=1)))[:-1]
        assert stats.chisquare(np.bincount(sums.view(np.uint8), minlength=256)).pvalue > 1e-4


def _aggregators_view(plan, parts, run):
    sums = total(parts)[:-1] if len(parts) > 1 else None
    return parts[0].view("<i4") if sums is None else np.bincount(sums[sums < 4], minlength=4)


def _partys_view(plan, parts, run):
    """It holds the study key, so it takes off the noise that the parties added."""
    nobody = parts_of(plan, np.full((2, plan.people), -1), run)
    return plan.table(parts, "q", b"aggregator") - _aggregators_view(plan, nobody, run)


@pytest.mark.parametrize(
    ("senders", "view"),
    [(SENDERS, _aggregators_view), (SENDERS, _partys_view), (SENDERS[:1], _aggregators_view)],
    ids=["the aggregator", "a party", "anyone, of a table from home"],
)
def test_differencing_succeeds_no_more_often_than_rho_allows(senders, view):
    """The attacker knows everyone else, which beats any second study, and guesses one cell."""
    rho, runs, right = 0.311, 500, 0
    plan = CountPlan(9, (4,), senders, rho)
    for run in range(runs):
        codes = np.zeros((len(senders), 9), int)
        codes[-1] = [0, 1, 2, 3, 0, 1, 2, 3, run % 2]
        seen = view(plan, parts_of(plan, codes, run), run)
        right += (seen[1] == seen[0]) / 2 + (seen[1] != seen[0]) * ((seen[1] > seen[0]) == run % 2)

    allowed = stats.norm.cdf((rho / 2) ** 0.5)
    assert 0.56 < right / runs < allowed + 3 * (0.25 / runs) ** 0.5
