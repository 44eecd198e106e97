import numpy as np
import pytest
from scipy.stats import norm

from ppdm.common.model.release import LevelNoise
from ppdm.measures.levels import state_counts, transition_matrix
from ppdm.sanitizers.bound import mixture
from ppdm.sanitizers.channels import Shifted, Transitions

PEOPLE = 2500


def on_levels(rng, levels, people, rivals):
    codes = rng.integers(-1, levels, size=PEOPLE).astype(np.int16)
    noise = LevelNoise(strength=1.5, kind="ordered", redraws_missing=levels % 2 == 0)
    matrix = transition_matrix(state_counts(codes, levels), noise)
    channel = Transitions(codes, matrix)
    cells = channel.draw(people, rng)
    return channel, cells, matrix[codes[rivals]][:, cells] / matrix[codes[people], cells]


def shifted(rng, _, people, rivals):
    centres = rng.normal(size=PEOPLE)
    channel = Shifted(centres, np.full(PEOPLE, 2.0), "normal")
    noise = channel.draw(people, rng)
    densities = norm.pdf(centres[people] + noise, centres[rivals, None], 2)
    return channel, noise, densities / norm.pdf(noise, 0, 2)


@pytest.mark.parametrize("rivals", [1, 300, PEOPLE])
@pytest.mark.parametrize(
    "kinds",
    [
        [[on_levels, on_levels], [on_levels]],
        [[shifted]],
        [[on_levels], [shifted, on_levels, shifted], [on_levels], [shifted]],
    ],
)
def test_the_mixture_is_the_mean_of_the_rivals_likelihood_ratios(kinds, rivals):
    rng = np.random.default_rng(0)
    people, rivals = rng.integers(rivals, size=333), np.arange(rivals)
    levels = iter([255, 2, 33, 4, 9, 60])
    steps = [[kind(rng, next(levels), people, rivals) for kind in step] for step in kinds]
    ratios = np.cumprod([np.prod([each[2] for each in step], axis=0) for step in steps], axis=0)
    found = mixture.mixture_ratios([[each[:2] for each in step] for step in steps], people, rivals)
    assert found == pytest.approx(np.log(ratios.mean(axis=1)), abs=1e-3)
