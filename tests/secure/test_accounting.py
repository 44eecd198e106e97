import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ppdm.secure.accounting import DELTA, epsilon_of, rho_of


@pytest.mark.parametrize(("epsilon", "rho"), [(1, 0.0244), (4, 0.311), (8, 1.052), (16, 3.350)])
def test_the_usual_epsilons(epsilon, rho):
    assert rho_of(epsilon) == pytest.approx(rho, rel=2e-3)


@pytest.mark.parametrize("rho", [1e-7, 1e-4, 0.0244, 0.311, 3.35, 100, 1e4])
def test_agrees_with_opendp(rho):
    dp = pytest.importorskip("opendp.prelude")
    dp.enable_features("contrib")
    space = dp.atom_domain(T="i64"), dp.absolute_distance(T="i64")
    gaussian = dp.m.make_gaussian(*space, scale=(2 * rho) ** -0.5)
    theirs = dp.c.make_zCDP_to_approxDP(gaussian).map(1).epsilon(DELTA)
    assert epsilon_of(rho) == pytest.approx(theirs, rel=1e-6)


def test_nothing_spent_is_epsilon_zero():
    assert epsilon_of(0) == rho_of(0) == 0


@settings(derandomize=True, deadline=None, max_examples=40)
@given(st.floats(-6, 15))
def test_a_budget_is_used_up_and_never_passed(exponent):
    epsilon = 10**exponent
    assert epsilon * (1 - 1e-9) <= epsilon_of(rho_of(epsilon)) <= epsilon
    assert epsilon_of(rho_of(epsilon) * 1.001) > epsilon
