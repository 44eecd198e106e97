import hashlib
import math
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from ppdm.secure import noise
from ppdm.secure.keystream import Keystream
from ppdm.secure.noise import discrete_gaussian, tail_bound


def chances(variance):
    reach = int(40 * math.sqrt(variance)) + 2
    values = np.arange(-reach, reach + 1)
    weights = np.exp(-(values**2) / (2 * variance))
    return values, weights / weights.sum()


def assert_fits(drawn, variance):
    values, expected = chances(variance)
    counts = np.bincount(drawn - values[0], minlength=len(values))
    expected, is_common = expected * len(drawn), expected * len(drawn) > 10
    cells = np.clip(np.arange(len(values)), *np.flatnonzero(is_common)[[0, -1]])
    counts, expected = (np.bincount(cells, each)[cells[0] :] for each in (counts, expected))
    assert stats.chisquare(counts, expected).pvalue > 1e-4


@pytest.mark.parametrize("variance", [0.08, 0.5, 1, 3.2, 41, 500.3, 1e5])
def test_each_integer_has_its_chance(variance):
    assert_fits(discrete_gaussian(Keystream(b"fit", str(variance)), variance, 200_000), variance)


def test_many_short_draws_have_the_same_chances_as_a_long_one():
    stream = Keystream(b"short")
    assert_fits(np.concatenate([discrete_gaussian(stream, 2, 3) for _ in range(1500)]), 2)


@pytest.mark.parametrize("variance", [1e9, 1e12, 1e16])
def test_wide_noise_is_normal_with_uniform_last_digits(variance):
    drawn = discrete_gaussian(Keystream(b"wide"), variance, 50_000)
    assert stats.kstest(drawn / math.sqrt(variance), "norm").pvalue > 1e-4
    assert stats.chisquare(np.bincount(drawn % 16)).pvalue > 1e-4
    assert abs(np.corrcoef(drawn[1:], drawn[:-1])[0, 1]) < 0.02


@pytest.mark.parametrize("variance", [0.4, 30, 1e6])
def test_agrees_with_opendp(variance):
    dp = pytest.importorskip("opendp.prelude")
    dp.enable_features("contrib")
    space = dp.vector_domain(dp.atom_domain(T="i64")), dp.l2_distance(T="f64")
    gaussian = dp.m.make_gaussian(*space, scale=math.sqrt(variance))
    ours = discrete_gaussian(Keystream(b"opendp"), variance, 50_000)
    # OpenDP takes no seed, so the bar is one that chance all but never fails.
    assert stats.ks_2samp(ours, gaussian([0] * 8000), method="asymp").pvalue > 1e-8
    assert gaussian.map(math.sqrt(2)) == pytest.approx(1 / variance)


def test_a_stream_always_gives_the_same_noise():
    stream = Keystream(b"fixed")
    drawn = np.concatenate([discrete_gaussian(stream, v, 40_000) for v in (0.7, 500, 1e12)])
    assert hashlib.sha256(drawn.astype("<i8").tobytes()).hexdigest()[:16] == "1d277f965ef23887"


def test_tiny_and_empty_noise():
    assert not discrete_gaussian(Keystream(b"tiny"), 1e-12, 10_000).any()
    assert discrete_gaussian(Keystream(b"none"), 1, 0).shape == (0,)


@pytest.mark.parametrize("variance", [0, -1, math.nan, math.inf, 1e17])
def test_refuses_a_variance_that_it_cannot_draw(variance):
    with pytest.raises(ValueError, match="variance"):
        discrete_gaussian(Keystream(b"bad"), variance, 1)


def test_words_that_would_bias_a_draw_are_drawn_again():
    bound = 3 * 2**61  # A quarter of all words are past its last multiple.
    drawn = noise._uniform(Keystream(b"uniform"), bound, 30_000)
    assert stats.chisquare(np.bincount(drawn // 2**61, minlength=3)).pvalue > 1e-4
    assert drawn.max() < bound


@settings(derandomize=True, deadline=None)
@given(st.floats(-12, 16))
def test_the_variance_is_rounded_up_and_only_a_little(exponent):
    variance = 10**exponent
    scale, top, bottom = noise._rounded_up(variance)
    assert 0 <= Fraction(scale * top, bottom) - Fraction(variance) <= 4e-6 * max(variance, 1)


@settings(derandomize=True, deadline=None)
@given(st.floats(-3, 5), st.floats(-18, -0.1))
def test_the_tail_bound_holds_and_is_nearly_the_least(exponent, digits):
    variance, chance = 10**exponent, 10**digits
    values, each = chances(variance)
    offset = tail_bound(variance, chance)
    assert each[abs(values) > offset].sum() <= chance < each[abs(values) > offset - 3].sum()
