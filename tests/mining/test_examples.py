import numpy as np
import pytest

from ppdm.common.data.group_statistics import GroupStatistics
from ppdm.common.data.table import Numbers, Table
from ppdm.mining.examples import Examples, RowLimit
from tests.mining.samples import coded


def numbered(counts, **options):
    codes = np.repeat(np.arange(len(counts)), counts)
    rows = np.arange(float(len(codes)))
    return Examples(
        Table({"row": Numbers(rows)}),
        coded(codes),
        group_statistics=GroupStatistics({"row": rows}),
        **options,
    )


@pytest.mark.parametrize("evenly", [False, True])
@pytest.mark.parametrize("seed", range(5))
def test_a_sample_has_its_size_every_class_and_whole_rows(seed, evenly):
    whole = numbered([900, *np.random.default_rng(seed).integers(1, 200, 6), 1])
    sample = whole.sample(250, evenly=evenly)
    rows = sample.features["row"].values
    assert len(set(rows)) == 250
    assert sample.label.counts().all()
    assert np.array_equal(sample.label.codes, whole.label.codes[rows.astype(int)])
    assert np.array_equal(sample.group_statistics.variances["row"], rows)


def test_a_limit_keeps_proportions_unless_classes_are_to_weigh_alike():
    plain, words = RowLimit(2_000).apply(numbered([18_000, 2_000]))
    assert plain.label.counts()[1] == pytest.approx(200, abs=20)
    assert "2,000 of 20,000" in words
    balanced, _ = RowLimit(2_000).apply(numbered([18_000, 600], balanced=True))
    assert balanced.label.counts().tolist() == [1_400, 600]
    assert np.allclose(balanced.label.counts() * balanced.class_weights, 1_000)
