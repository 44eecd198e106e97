"""The scores, against likelihoods that are written out here the slow way."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import logsumexp
from scipy.stats import multivariate_normal, norm

from ppdm.measures.linkage.bound import linkage_bound
from ppdm.sanitizers.bound import likelihood
from ppdm.sanitizers.bound.likelihood import information_densities, stratified_densities
from ppdm.sanitizers.bound.population import Population
from ppdm.sanitizers.registry import sanitizer_for
from tests.sanitizers.frames import dataset_of, people, perturbed

NOISES = [
    ("controlled-noise", {}),
    ("controlled-noise", {"redraw_missing": ("pay", "town")}),
    ("controlled-noise", {"scale": "raw"}),
    ("additive-noise", {"distribution": "uniform"}),
    ("multiplicative-noise", {}),
    ("correlated-noise", {}),
]


def scores(frame, method, settings, draws=3000, counts_label=True, **options):
    rng = np.random.default_rng(7)
    drawn = rng.integers(len(frame), size=draws)
    sanitizer = sanitizer_for(method, settings)
    return information_densities(
        Population(dataset_of(frame)), sanitizer, drawn, rng, counts_label=counts_label, **options
    )


def mean_score(log_likelihoods):
    """From a matrix by person and released row."""
    mixture = logsumexp(log_likelihoods, axis=0) - np.log(len(log_likelihoods))
    return (np.diag(log_likelihoods) - mixture).mean()


@pytest.mark.parametrize("method", ["additive-noise", "multiplicative-noise", "correlated-noise"])
def test_scores_match_the_density_of_real_releases(method):
    frame = people(1200)[["age", "pay"]]
    x, y = frame.to_numpy(), perturbed(frame, method, strength=0.4)[0].to_numpy()
    apart, widths = y[None] - x[:, None], 0.4 * x.std(axis=0)
    if method == "correlated-noise":
        logs = multivariate_normal(cov=frame.corr()).logpdf(apart / widths)
    else:
        if method == "multiplicative-noise":
            widths = (widths * np.abs(x) / np.sqrt((x**2).mean(axis=0)))[:, None]
        logs = norm.logpdf(apart, scale=widths).sum(axis=2)
    assert scores(frame, method, {"strength": 0.4}).mean() == pytest.approx(
        mean_score(logs), abs=0.12
    )


@pytest.mark.parametrize("column", ["visits", "town"])
@pytest.mark.parametrize("redraws", [False, True])
def test_on_levels_the_mean_score_is_the_information_in_a_real_release(column, redraws):
    frame = people(40_000, missing=0.2)[[column]]
    settings = {"strength": 0.7, "redraw_missing": (column,) if redraws else None}
    released = perturbed(frame, "controlled-noise", **settings)[0]
    assert released[column].isna().equals(frame[column].isna()) != redraws
    joint = pd.crosstab(*(pd.factorize(f[column])[0] for f in (frame, released))) / len(frame)
    apart = np.outer(joint.sum(axis=1), joint.sum(axis=0))
    counted = np.nansum(joint * np.log(joint[joint > 0] / apart))
    found = scores(frame, "controlled-noise", settings, 20_000).mean()
    assert found == pytest.approx(counted, abs=0.03)


@pytest.mark.parametrize(("method", "settings"), NOISES)
@pytest.mark.parametrize("sampled", [False, True])
def test_q_is_a_distribution(method, settings, sampled, monkeypatch):
    """Then e^−i has a mean of at most 1, and of 1 where every release is possible for everyone."""
    if sampled:
        monkeypatch.setattr(likelihood, "_WORK", 0)
        monkeypatch.setattr(likelihood, "MIN_RIVALS", 20)
    found = scores(people(300), method, settings | {"strength": 8}, 6000, counts_label=False)
    least = 0.5 if "distribution" in settings else 0.85
    assert least < np.exp(-found).mean() < 1.03


def test_sampling_a_large_class_errs_a_little_to_the_safe_side(monkeypatch):
    frame, settings = people(4000, missing=0.02), {"strength": 0.7}
    whole = linkage_bound(scores(frame, "controlled-noise", settings), 4000)
    monkeypatch.setattr(likelihood, "_WORK", 0)
    monkeypatch.setattr(likelihood, "MIN_RIVALS", 300)
    assert whole - 0.01 < linkage_bound(scores(frame, "controlled-noise", settings), 4000)
    assert linkage_bound(scores(frame, "controlled-noise", settings), 4000) < 1.5 * whole


@pytest.mark.parametrize("method", ["controlled-noise", "correlated-noise", "mondrian"])
def test_a_prefix_scores_like_a_table_of_those_columns_alone(method):
    frame = people(missing=0.05)
    settings = {"k": 10} if method == "mondrian" else {"strength": 0.6}
    none, six, two = scores(frame, method, settings, prefixes=[0, 6, 2])
    assert np.exp(-none).mean() == pytest.approx(1 / 3, abs=0.02)
    assert two.mean() == pytest.approx(
        scores(frame[["age", "town", "y"]], method, settings).mean(), abs=0.1
    )
    assert six.mean() == pytest.approx(scores(frame, method, settings).mean(), abs=0.1)


def test_without_noise_a_score_is_how_rare_the_row_is():
    frame = pd.DataFrame({"x": [1, 1, 1, 2, np.nan, 1], "y": list("aaaaab")})
    found = [
        information_densities(
            Population(dataset_of(frame)),
            sanitizer_for("none", {}),
            np.arange(6),
            np.random.default_rng(0),
            counts_label=counts_label,
        )[0]
        for counts_label in (True, False)
    ]
    assert np.exp(found[0]) == pytest.approx([2, 2, 2, 6, 6, 6])
    assert np.exp(found[1]) == pytest.approx([5 / 3, 5 / 3, 5 / 3, 5, 5, 1])


def test_strata_are_the_label_and_the_missing_cells_and_leave_the_scores_as_they_are():
    frame, rng = people(3000, missing=0.03), np.random.default_rng(7)
    sanitizer = sanitizer_for("controlled-noise", {"strength": 1})
    drawn = rng.integers(len(frame), size=3000)
    population, shown = Population(dataset_of(frame)), frame.isna().assign(y=frame.y)
    found = stratified_densities(population, sanitizer, drawn, rng)
    assert (population.crowds(sanitizer) == shown.groupby(list(shown)).y.transform("size")).all()
    plain = scores(frame, "controlled-noise", {"strength": 1})
    assert found.mean() == pytest.approx(plain.mean(), abs=0.08)
