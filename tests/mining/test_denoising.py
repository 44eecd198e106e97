import numpy as np
import pytest

from ppdm.common.data.dataset import Dataset
from ppdm.common.data.table import Categories, Numbers, Table
from ppdm.common.model.release import LevelNoise
from ppdm.common.model.rules import DENOISED
from ppdm.common.model.study_config import MiningSettings
from ppdm.common.model.tree import Tree
from ppdm.mining import denoised_trees
from ppdm.mining.denoised_trees import denoised
from ppdm.mining.denoising import posterior_samples
from ppdm.mining.examples import Examples
from ppdm.mining.training import train
from ppdm.sanitizers.methods.controlled_noise import ControlledNoise
from ppdm.sanitizers.methods.replacement import redraw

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
    drawn = posterior_samples(released, label, NOISE, 2)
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
    tree = Tree.model_validate_json(denoised(examples, released).fit(name).tree.model_dump_json())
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


def on_levels(true, label, strength):
    noise = ControlledNoise(strength=strength)
    return noise.perturb(Dataset(true, "y", label), np.random.default_rng(0))


def test_samples_on_levels_regain_each_class_and_stay_on_the_levels():
    true, _, label = study(4000)
    released, ill = on_levels(true, label, 1.2), label.codes == 1
    drawn = posterior_samples(released.table, label, released.level_noise, 1)
    for name in ("flag", "level"):
        real, sampled, noisy = (
            np.nanmean(table[name].values[ill]) for table in (true, drawn, released.table)
        )
        assert abs(sampled - real) < 0.35 * abs(noisy - real)
        known = ~true[name].missing
        assert set(drawn[name].values[known]) <= set(released.table[name].values[known])


def test_a_column_that_repeats_another_helps_to_tell_its_noise():
    rng = np.random.default_rng(0)
    size, label = rng.normal(size=2000), Categories.of(["a", "b"] * 1000)
    released = on_levels(Table({str(i): Numbers(size) for i in range(6)}), label, 1.0)
    drawn = posterior_samples(released.table, label, released.level_noise, 1)
    after, before = (np.corrcoef(size, t["0"].values)[0, 1] for t in (drawn, released.table))
    assert before < 0.75 < 0.85 < after


@pytest.mark.parametrize("strength", [0.05, 1000.0])
@pytest.mark.parametrize("kind", ["raw", "levels", "redrawn"])
def test_odd_columns_and_strengths_give_finite_samples(kind, strength):
    values = {
        "constant": np.ones(400),
        "empty": np.full(400, np.nan),
        "one_class_only": np.where(np.arange(400) % 2, np.arange(400.0) % 7, np.nan),
        "one_outlier": np.append(np.zeros(399), 1e90),
        "not_on_levels": np.arange(400.0),
    }
    table, label = Table({n: Numbers(v) for n, v in values.items()}), Categories.of("ab" * 200)
    noise = LevelNoise(strength=strength, kind="ordered", redraws_missing=kind == "redrawn")
    noise = dict.fromkeys(table, strength if kind == "raw" else noise)
    for name, column in posterior_samples(table, label, noise, 2).items():
        assert np.array_equal(np.isfinite(column.values), np.tile(~table[name].missing, 2))


def test_other_tables_and_models_are_fitted_as_usual(monkeypatch):
    _, released, label = study(300)

    def variants(noise=NOISE, **settings):
        chosen = MiningSettings(selection="none", classifiers=["c45", "id3"], **settings)
        return [m.variant for m in train(released, label, chosen, noise=noise).models.values()]

    assert variants() == [DENOISED, None]
    assert variants(denoise=False) == variants(noise={}) == [None, None]
    monkeypatch.setattr(denoised_trees, "_MAX_CELLS", 1000)
    assert variants() == [None, None]


@pytest.mark.parametrize("strength", [0.2, 1.0])
@pytest.mark.parametrize("codes", [20, 60])
def test_copies_do_not_make_a_random_code_look_telling(codes, strength):
    rng = np.random.default_rng(codes)
    age, postcode = rng.normal(size=1000), rng.integers(codes, size=1000)
    label = Categories.of(map(str, age + 2 * rng.normal(size=1000) > 1))
    true = Table({"postcode": Categories.of(map(str, postcode)), "age": Numbers(age)})
    released = on_levels(true, label, strength)
    settings = MiningSettings(selection="none")
    for model in train(released.table, label, settings, noise=released.level_noise).models.values():
        assert [feature.column for feature in model.tree.features] == ["age"]
