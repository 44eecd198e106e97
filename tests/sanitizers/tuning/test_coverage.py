"""A release never tells more than a joint study calibrated."""

import numpy as np
import pandas as pd
import pytest

from ppdm.common.data.dataset import Dataset
from ppdm.common.model.options import Protection
from ppdm.sanitizers.bound.population import Population
from ppdm.sanitizers.protection import protect
from ppdm.sanitizers.registry import sanitizer_for
from ppdm.sanitizers.tuning.coverage import Coverage
from ppdm.sanitizers.tuning.ladder import nested_densities
from ppdm.sanitizers.tuning.reuse import CannotReuse
from tests.sanitizers.frames import dataset_of


def twins(sensitive=(), rows=300):
    rng = np.random.default_rng(0)
    x = rng.normal(size=rows)
    frame = pd.DataFrame({"x": x, "twin": x + rng.normal(0, 0.05, rows), "flag": 1.0 * (x > 0)})
    return Dataset(dataset_of(frame.assign(y="one")).features, sensitive=sensitive)


def protecting(dataset, method, **settings):
    protection = Protection(method=method, settings=settings, max_risk=1, max_disclosure=1)
    return lambda least: protect(dataset, protection, np.random.default_rng(1), at_least=least)


def test_calibration_does_not_count_on_a_setting_that_the_party_may_lower():
    def scores(**settings):
        sanitizer, rng = sanitizer_for("controlled-noise", settings), np.random.default_rng(0)
        return nested_densities(
            Population(twins(("x",))),
            [1],
            sanitizer,
            0.5,
            np.arange(300),
            rng,
            counts_label=False,
            ceiling=0.09,
        )

    assert np.array_equal(scores(sensitive_strength=50), scores())


def test_groups_that_a_dropped_column_makes_finer_are_made_coarse_again():
    planned = twins(("x",)).releasing_only(["flag", "x"])  # The flag alone steers: two groups.
    coverage = Coverage(planned, sanitizer_for("mondrian", {"k": 20}), 0.09)
    as_planned = protecting(planned, "mondrian")({"k": 20})
    assert coverage.held(planned, as_planned, None) is as_planned

    fewer = planned.releasing_only(["x"])
    protected = protecting(fewer, "mondrian")
    finer = protected({"k": 20})
    assert len(np.unique(finer.table["x"].values)) > 2
    assert len(np.unique(coverage.held(fewer, finer, protected).table["x"].values)) <= 2
    with pytest.raises(CannotReuse, match="joint bound"):
        coverage.held(fewer, finer, None)


def test_correlated_noise_that_could_be_subtracted_out_is_raised():
    dataset = twins().releasing_only(["x", "twin"])
    coverage = Coverage(dataset, sanitizer_for("correlated-noise", {"strength": 1}), 0.09)
    protected = protecting(dataset, "correlated-noise", column_strengths={"twin": 2})

    def recovered(release):
        cells = np.column_stack([column.values for column in release.table.values()])
        x = dataset.features["x"].values
        return np.corrcoef(cells @ np.linalg.lstsq(cells, x)[0], x)[0, 1]

    unequal = protected({"strength": 1})
    assert recovered(unequal) > 0.95
    assert recovered(coverage.held(dataset, unequal, protected)) < 0.85
