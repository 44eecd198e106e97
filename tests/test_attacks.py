"""No attack that is written apart links more people than ppdm reports."""

import numpy as np
import pandas as pd
import pytest

import ppdm
from ppdm.sanitizers.registry import METHODS, sanitizer_for
from tests.support.attacks import bayes, level_transitions, log_likelihoods, sinkhorn

TUNABLE = [method for method in METHODS if sanitizer_for(method, {}).main_setting]


def skewed(rows=500, seed=0):
    rng = np.random.default_rng(seed)
    wealth = rng.normal(size=rows)
    return pd.DataFrame(
        {
            "income": np.exp(10 + 1.3 * wealth).round(),
            "savings": np.exp(8 + wealth + rng.normal(size=rows)).round(),
            "claims": (rng.random(rows) < 0.3) * rng.exponential(900, rows).round(2),
            "age": rng.integers(18, 90, rows),
            "y": np.where(wealth + rng.normal(size=rows) > 0, "yes", "no"),
        }
    )


def rare(rows=500):
    rng = np.random.default_rng(1)
    flags = {f"flag{i}": (rng.random(rows) < 0.02).astype(int) for i in range(3)}
    return pd.DataFrame(
        {
            **flags,
            "town": [f"town {code}" for code in rng.zipf(1.6, rows).clip(max=40)],
            "test": np.where(rng.random(rows) < 0.1, rng.normal(size=rows), np.nan),
            "weight": rng.normal(75, 12, rows).round(1),
            "y": rng.permutation(["a"] * (rows - 110) + ["b"] * 90 + ["c"] * 20),
        }
    )


TABLES = {"skewed": skewed(), "rare": rare(), "small": skewed(100, seed=2)}
# No factor hides the order of magnitude of a skewed amount, or a flag among zeros.
REFUSED = {
    ("multiplicative-noise", *case)
    for case in [("skewed", 0.09), ("small", 0.2), ("small", 0.09), ("rare", 0.09)]
}


def strongest(scores):
    return max(bayes(scores).mean(), sinkhorn(scores).mean())


def sampling_error(share, rows):
    return 3 * np.sqrt(share * (1 - share) / rows)


@pytest.mark.parametrize(
    ("table", "ceiling"),
    [
        ("skewed", 0.2),
        ("rare", 0.09),
        ("small", 0.2),
        pytest.param("skewed", 0.09, marks=pytest.mark.soak),
        pytest.param("rare", 0.2, marks=pytest.mark.soak),
        pytest.param("small", 0.09, marks=pytest.mark.soak),
    ],
)
@pytest.mark.parametrize("method", TUNABLE)
def test_attacks_stay_under_the_reported_linkage(method, table, ceiling):
    frame = TABLES[table]
    limit = {"max_risk": ceiling}
    if (method, table, ceiling) in REFUSED:
        with pytest.raises(ppdm.PrivacyRefusal, match="No strength"):
            ppdm.sanitize(frame, method, label="y", seed=1, **limit)
        limit = {"strength": 100}
    release = ppdm.sanitize(frame, method, label="y", seed=1, **limit)
    found = strongest(log_likelihoods(frame, release.table, method, release.settings, "y"))
    subgroup = max(release.most_exposed_class or 0, release.most_exposed_category or 0)
    assert (max(release.linkage, subgroup / 2) > ceiling) == ((method, table, ceiling) in REFUSED)
    assert found <= release.linkage + sampling_error(release.linkage, len(frame))
    if method in ("mondrian", "microaggregation"):
        assert found == pytest.approx(release.linkage)


def test_under_the_default_at_most_half_of_a_skewed_columns_top_hundredth_is_linked():
    frame, linked = skewed(1500), []
    settings = ppdm.sanitize(frame, label="y", seed=0).settings
    for seed in range(4):
        table = ppdm.sanitize(frame, label="y", seed=seed, **settings).table
        scores = log_likelihoods(frame, table, "controlled-noise", settings, "y")
        top = frame.income.nlargest(15).index
        linked.append([bayes(scores)[top].mean(), sinkhorn(scores, 20)[top].mean()])
    assert 0.1 < np.mean(linked, axis=0).max() <= 0.5


@pytest.mark.parametrize("table", ["skewed", "rare"])
@pytest.mark.parametrize(
    ("method", "settings"),
    [
        ("controlled-noise", {"strength": 0.3}),
        ("additive-noise", {"strength": 0.2}),
        ("correlated-noise", {"strength": 0.2}),
        ("multiplicative-noise", {"strength": 0.4}),
        ("rank-swap", {"window_percent": 15}),
        ("rank-swap", {"window_percent": 15, "variant": "uniform"}),
        ("microaggregation", {"k": 4}),
        ("mondrian", {"k": 4}),
    ],
)
def test_assess_is_not_told_the_method_and_links_as_many(method, settings, table):
    frame = TABLES[table]
    released = ppdm.sanitize(frame, method, label="y", seed=1, **settings).table
    found = strongest(log_likelihoods(frame, released, method, settings, "y"))
    assert found > 0.1
    assert ppdm.assess(frame, released, label="y").linkage == pytest.approx(found, abs=0.04)


def test_releases_side_by_side_are_attacked_by_the_sum_of_their_scores():
    frame, settings = TABLES["skewed"], {"strength": 0.4}
    parts = [frame[["income", "age", "y"]], frame[["savings", "claims", "y"]]]
    tables = [ppdm.sanitize(p, label="y", seed=i, **settings).table for i, p in enumerate(parts)]
    scores = [log_likelihoods(frame, t, "controlled-noise", settings, "y") for t in tables]
    pooled = strongest(sum(scores))
    assert pooled > 2 * max(map(strongest, scores))
    merged = pd.concat([tables[0], tables[1].drop(columns="y")], axis=1)
    assert ppdm.assess(frame, merged, label="y").linkage == pytest.approx(pooled, abs=0.04)


def test_the_attackers_transition_matrix_is_that_of_the_noise_on_levels():
    shares, rng = np.array([0.7, 0.02, 0.18, 0.1]), np.random.default_rng(0)
    frame = pd.DataFrame(
        {"x": rng.permutation(np.repeat(np.arange(4), (shares * 20_000).astype(int)))}
    )
    seen = pd.crosstab(
        frame.x, ppdm.sanitize(frame, strength=0.5, seed=0).table.x, normalize="index"
    )
    assert seen.to_numpy() == pytest.approx(level_transitions(shares, 0.5), abs=0.04)
