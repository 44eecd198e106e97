import numpy as np
import pytest

from ppdm.common.data.table import Categories, Numbers, Table
from ppdm.common.model.study_config import MiningSettings
from ppdm.common.model.tree import Tree
from ppdm.mining.denoised_trees import fit_denoised
from ppdm.mining.denoising import plausible_rows
from ppdm.mining.examples import Examples
from ppdm.mining.training import train
from ppdm.sanitizers.replacement import redraw

NOISE = {"flag": 0.7, "level": 0.7, "colour": 0.7}


def study(rows, seed=0):
    """(true features, released features, label). Few people are flagged, and they are the ill."""
    rng = np.random.default_rng(seed)
    ill = rng.random(rows) < 0.15
    level = np.where(rng.random(rows) < 0.1, np.nan, rng.normal(size=rows) + ill)
    shade = np.where(rng.random(rows) < 0.5, ill * 5, rng.integers(8, size=rows))
    true = Table(
        {
            "flag": Numbers(ill * 1.0),
            "level": Numbers(level),
            "colour": Categories(shade.astype(np.int32), tuple("abcdefgh")),
            "exact": Numbers(rng.normal(size=rows)),
        }
    )
    noisy = {"colour": redraw(true["colour"], 0.7, rng)}
    for name in ("flag", "level"):
        values = true[name].values
        noisy[name] = Numbers(values + 0.7 * np.nanstd(values) * rng.normal(size=rows))
    return true, true.updated(noisy), Categories(ill.astype(np.int32), ("well", "ill"))


def test_draws_are_distributed_like_the_truth_and_keep_what_had_no_noise():
    true, released, label = study(3000)
    drawn = plausible_rows(released, label, NOISE, 2)
    assert np.nanstd(drawn["level"].values) == pytest.approx(np.nanstd(true["level"].values), 0.05)
    off = [
        np.mean(np.abs(t["flag"].values - t["flag"].values.round()) > 0.15)
        for t in (drawn, released)
    ]
    assert off[0] < 0.1 < 0.5 < off[1]
    ill = label.codes == 1
    shares = [np.mean(t["colour"].codes[:3000][ill] == 5) for t in (true, drawn, released)]
    assert abs(shares[1] - shares[0]) < 0.08 < abs(shares[2] - shares[0])
    assert np.array_equal(drawn["exact"].values, np.tile(released["exact"].values, 2))
    assert np.array_equal(drawn["level"].missing, np.tile(released["level"].missing, 2))


@pytest.mark.parametrize("balanced", [False, True])
@pytest.mark.parametrize("name", ["cart", "c45"])
@pytest.mark.parametrize("columns", [["flag", "level", "colour", "exact"], ["colour", "level"]])
def test_every_node_counts_released_rows_and_has_at_least_min_leaf(columns, name, balanced):
    _, released, label = study(400)
    examples = Examples(released.select(columns), label, balanced, 12, noise=NOISE)
    tree = Tree.model_validate_json(fit_denoised(name, examples).tree.model_dump_json())
    reached = np.bincount(tree.leaf_of(released), minlength=len(tree.nodes))
    assert len(tree.leaves) > 1
    for index, node in enumerate(tree.nodes):
        below = sum(tree.nodes[i].people for i in node.split.children) if node.split else 0
        assert node.people == reached[index] + below >= 12
        assert sum(node.weights / examples.class_weights) == pytest.approx(node.people)
        if node.split and node.split.threshold is not None:
            assert (
                node.split.threshold not in released[tree.features[node.split.feature].name].values
            )


def test_knowing_the_noise_helps_on_true_rows():
    def accuracy(seed, told):
        rng = np.random.default_rng(seed)
        label = Categories(rng.integers(4, size=500, dtype=np.int32), tuple("abcd"))
        true = Table({str(i): Numbers((label.codes == i) * 1.0) for i in range(3)})
        noisy = {n: Numbers(c.values + 0.6 * rng.normal(size=500)) for n, c in true.items()}
        noise = dict.fromkeys(true, 1.4) if told else {}
        models = train(Table(noisy), label, MiningSettings(selection="none"), noise=noise).models
        return [
            np.mean(m.probabilities(true).argmax(axis=1) == label.codes) for m in models.values()
        ]

    plain, informed = (np.mean([accuracy(seed, told) for seed in range(4)]) for told in (0, 1))
    assert informed > max(plain, 0.95)


def test_other_tables_and_models_are_fitted_as_usual():
    _, released, label = study(10_001)
    assert fit_denoised("cart", Examples(released, label, noise=NOISE)) is None
    small = Examples(released, label, noise=NOISE).take(slice(300))
    assert fit_denoised("logistic", small) is None
    assert fit_denoised("cart", Examples(small.features, small.label)) is None
