"""What correlated noise, multiplicative noise, IPSO and rotation each keep."""

import numpy as np
import pytest
from scipy.spatial.distance import pdist

from ppdm.common.basics.errors import InputError
from ppdm.sanitizers.registry import sanitizer_for
from tests.sanitizers.frames import dataset_of, people, perturbed, plain

NUMBERS = ["age", "pay", "weight", "visits"]


@pytest.mark.parametrize("distribution", ["normal", "uniform"])
@pytest.mark.parametrize("missing", [0, 0.3])
def test_correlated_noise_keeps_the_correlations(distribution, missing):
    frame = people(20_000, missing=missing)
    before = frame[NUMBERS]
    after = perturbed(frame, "correlated-noise", strength=2, distribution=distribution)[0][NUMBERS]
    assert before.corr().loc["age", "pay"] > 0.7
    assert after.corr().to_numpy() == pytest.approx(before.corr().to_numpy(), abs=0.03)
    assert ((after - before).std() / before.std()).to_numpy() == pytest.approx(2, rel=0.03)


def test_multiplicative_noise_grows_with_the_value_and_has_the_strength_asked_for():
    frame = people(20_000)
    frame.loc[:9, "pay"] = 0
    before, after = frame["pay"], perturbed(frame, "multiplicative-noise", strength=0.5)[0]["pay"]
    assert (after - before).std() / before.std() == pytest.approx(0.5, rel=0.03)
    assert (after[:10] == 0).all()
    factors, high = (after / before)[10:], before[10:] > before.median()
    assert factors.mean() == pytest.approx(1, abs=0.005)
    assert factors[high].std() == pytest.approx(factors[~high].std(), rel=0.05)


@pytest.mark.parametrize("g", [1, 2, 3, 9])
@pytest.mark.parametrize("rows", [400, 6])
def test_ipso_keeps_means_and_covariances_exactly(g, rows):
    frame = people(rows)[[*NUMBERS, "y"]]
    frame.insert(1, "months", 12 * frame["age"])
    frame.insert(0, "total", frame["pay"] + 100 * frame["visits"])
    table, _ = perturbed(frame, "ipso", g=g)
    before, after = frame.drop(columns="y"), table.drop(columns="y")
    assert after.mean().to_numpy() == pytest.approx(before.mean().to_numpy())
    assert after.cov().to_numpy() == pytest.approx(before.cov().to_numpy(), rel=1e-6)
    assert ((after - before).std() / before.std() > 0.05).all()


def test_ipso_keeps_class_means_but_not_those_of_a_lone_person():
    frame = people()[[*NUMBERS, "y"]]
    table, _ = perturbed(frame, "ipso")
    assert table.groupby("y").mean().to_numpy() == pytest.approx(
        frame.groupby("y").mean().to_numpy()
    )
    frame.loc[0, "y"] = "alone"
    table, _ = perturbed(frame, "ipso")
    assert not np.isclose(table[NUMBERS].iloc[0], frame[NUMBERS].iloc[0], rtol=1e-3).any()


def test_ipso_predicts_from_the_previous_g_columns():
    frame = people(2000)[["age", "pay"]]
    assert perturbed(frame, "ipso", g=1)[0]["pay"].corr(frame["pay"]) > 0.3
    assert abs(perturbed(frame, "ipso", g=2)[0]["pay"].corr(frame["pay"])) < 0.1


def rotated(frame, **settings):
    table = dataset_of(frame).features
    disguise = sanitizer_for("rotation", settings).disguise_for(table, np.random.default_rng(0))
    return plain(disguise.apply(table)), plain(disguise.invert(disguise.apply(table)))


def test_rotation_keeps_distances_and_moves_every_column_by_p():
    frame = people()[NUMBERS]
    scaled = (frame - frame.min()) / (frame.max() - frame.min())
    table, undone = rotated(frame, p=0.2)
    assert pdist(table) == pytest.approx(pdist(scaled))
    assert (table - scaled).std(ddof=0).min() >= 0.2
    assert undone.to_numpy() == pytest.approx(frame.to_numpy())


def test_rotation_with_a_p_out_of_reach_is_an_error():
    with pytest.raises(InputError, match=r"p=0\.9 cannot be met"):
        rotated(people()[NUMBERS], p=0.9)
