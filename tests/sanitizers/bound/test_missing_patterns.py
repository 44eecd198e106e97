"""Q's room for rare patterns of missing cells tightens the bound, and keeps it true."""

import numpy as np
import pandas as pd
import pytest

from ppdm.measures.linkage.bound import linkage_bound
from ppdm.sanitizers.bound.likelihood import information_densities
from ppdm.sanitizers.bound.population import Population
from ppdm.sanitizers.registry import sanitizer_for
from tests.sanitizers.frames import dataset_of

ROWS = 150


def scores(ceiling, strength):
    """Of two classes, with twelve people whose age is missing."""
    frame = pd.DataFrame({"age": np.arange(ROWS, dtype=float), "y": ["a", "b"] * (ROWS // 2)})
    frame.loc[:11, "age"] = np.nan
    noise, rng = sanitizer_for("controlled-noise", {"strength": strength}), np.random.default_rng(0)
    everyone = np.arange(30 * ROWS) % ROWS
    return information_densities(
        Population(dataset_of(frame)), noise, everyone, rng, counts_label=True, ceiling=ceiling
    )[0]


def test_drowned_ages_leave_four_kinds_of_row_and_a_bound_near_that():
    loose, tight = (linkage_bound(scores(ceiling, 100), ROWS) for ceiling in (None, 0.09))
    assert 4 / ROWS <= tight < 0.07 < 0.09 < loose


@pytest.mark.parametrize("ceiling", [0.01, 0.09, 1])
def test_q_still_adds_up_to_one(ceiling):
    # The same draws, so this is the mean of the new Q over the true one.
    assert np.exp(scores(None, 0.5) - scores(ceiling, 0.5)).mean() == pytest.approx(1)
