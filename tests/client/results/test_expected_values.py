"""The holder's estimates from counts, against the scores of the predictions themselves."""

import numpy as np
import pytest
from sklearn.tree import DecisionTreeClassifier

from ppdm.client.results.expected_values import performance_of_groups
from ppdm.mining.prediction_groups import prediction_groups


@pytest.mark.parametrize("bands", [3, 5])
@pytest.mark.parametrize(("noise", "is_skewed"), [(0.3, False), (1, False), (9, False), (1, True)])
def test_the_estimates_are_near_the_true_scores(noise, is_skewed, bands):
    rng = np.random.default_rng(0)
    features = rng.normal(size=(3000, 2))
    values = features.sum(axis=1) + noise * rng.normal(size=3000)
    values = np.exp(values / 2) if is_skewed else values
    codes = np.searchsorted(np.quantile(values, np.arange(1, bands) / bands), values)
    means = np.bincount(codes[:2000], values[:2000]) / np.bincount(codes[:2000])
    tree = DecisionTreeClassifier(min_samples_leaf=40, random_state=0)
    shares = tree.fit(features[:2000], codes[:2000]).predict_proba(features[2000:])
    values, codes = values[2000:], codes[2000:]
    leaves, leaf = np.unique(shares, axis=0, return_inverse=True)
    people = np.zeros((len(leaves), bands), int)
    np.add.at(people, (leaf, codes), 1)

    groups = prediction_groups(leaves, leaves.argmax(axis=1), people, min_leaf=10)
    by_band = [values[codes == band] for band in range(bands)]
    found, errors = performance_of_groups(groups, by_band, means, 0.0), values - shares @ means
    assert min(sum(group.people) for group in groups) >= 10
    assert found.r2 == pytest.approx(1 - np.mean(errors**2) / values.var(), abs=0.02)
    assert found.mean_absolute_error == pytest.approx(np.abs(errors).mean(), rel=0.04)
    assert performance_of_groups(groups, by_band[1:], means[1:], 0.0) is None
