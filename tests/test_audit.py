"""The audit's figures against the same figures, counted here from the pooled original."""

import json
import math
from collections import Counter
from itertools import combinations

import numpy as np
import pandas as pd
import pytest

import ppdm
from ppdm.client.store.workspace import Workspace
from ppdm.common.basics import limits
from ppdm.common.model.tree import Tree
from ppdm.server.steps import audit
from ppdm.server.steps.auditing import blurring
from tests.support.federation import PLAIN
from tests.support.people import PARTIES, population, split

SENSITIVE = {"hospital": ("ward",), "insurer": ("plan",)}


def undisguised(federation, party, uid):
    """In the study's order, which decides who trains."""
    workspace = Workspace(federation.homes[party].path, uid)
    mask = workspace.record.release.disguise
    frame = pd.read_parquet(federation.out(party) / "released.parquet").set_index("id")
    for name, units in mask.numbers.items():
        frame[name] = frame[name] / units.factor * units.span + units.low
    for name, names in mask.categories.items():
        frame[name] = frame[name].map({code: real for real, code in names.codes.items()})
    return frame.loc[workspace.copy.ids(workspace.copy.rows("matched")).to_pylist()]


def patterns(frame, original):
    items = {}
    for name, column in frame.items():
        if pd.api.types.is_numeric_dtype(column):
            known = original[name].dropna().sort_values().to_numpy()
            lower = {known[(len(known) - 1) * q // 4] for q in (1, 2, 3)} - {known[-1]}
            cuts = [(value + known[known > value][0]) / 2 for value in lower]
            column = sum(column > cut for cut in cuts).where(column.notna())
        items |= {(name, value): (column == value).to_numpy() for value in column.dropna().unique()}
    rows, found = len(frame), set()
    for (a, in_a), (b, in_b) in combinations(sorted(items.items(), key=lambda i: str(i[0])), 2):
        both = int((in_a & in_b).sum())
        if a[0] != b[0] and 20 * both >= rows and 4 * both * rows >= 5 * in_a.sum() * in_b.sum():
            found.add(frozenset((a, b)))
    return found


def leaf_of(tree, person):
    index = 0
    while cut := tree["nodes"][index]["split"]:
        feature = tree["features"][cut["feature"]]
        value = person[feature["column"]]
        if pd.isna(value):
            branch = cut["missing"]
        elif feature["kind"] == "category":
            holds = [
                any(value in feature["categories"][c] for c in group) for group in cut["groups"]
            ]
            branch = holds.index(True) if any(holds) else cut["other"]
        else:
            branch = 0 if cut["on_gap"] else int(value > cut["threshold"])
        index = cut["children"][branch]
    return index


def is_test_row(labels):
    rank = labels.groupby(labels).cumcount()
    return pd.Series(
        [math.floor((r + 1) * 0.3 + 1e-9) > math.floor(r * 0.3 + 1e-9) for r in rank], labels.index
    )


@pytest.mark.parametrize("class_weight", ["none", "balanced"])
def test_the_audit_equals_a_count_of_the_pooled_original(federation, class_weight, monkeypatch):
    people = population(900, seed=3)
    people.loc[(people["age"] < 62) & (people.index % 3 > 0), "outcome"] = "well"
    people.loc[people.index % 29 == 0, "outcome"] = None
    study = federation.open(
        tables=split(people), class_weight=class_weight, selection="none", epsilon=1e6
    )
    each = {party: {"sensitive": columns} for party, columns in SENSITIVE.items()}
    monkeypatch.setattr(blurring, "VARIANCE", 1e-6)
    mined, real = {}, audit.with_corrected_trees

    def noting_the_mined_trees(study, results, covered):
        mined.update(results.shown_trees)
        return real(study, results, covered)

    monkeypatch.setattr(audit, "with_corrected_trees", noting_the_mined_trees)
    report = federation.run(
        each=each, share_units=True, settings={"strength": 0.8}, max_disclosure=1
    )["insurer"]
    assert 0 < report["audit"]["exact_counts"] <= report["rows"]["matched"]

    released = pd.concat([undisguised(federation, party, study.uid) for party in PARTIES], axis=1)
    original = people.set_index("id").loc[released.index]
    before, after = patterns(original, original), patterns(released, original)
    marked = {p for p in before if {column for column, _ in p} & {"ward", "plan"}}
    assert 0 < len(marked & after) < len(marked) < len(before)
    assert report["patterns"]["hiding_failure"] == pytest.approx(len(marked & after) / len(marked))
    assert report["patterns"]["misses_cost"] == pytest.approx(
        len(before - marked - after) / len(before - marked)
    )
    assert report["patterns"]["artifactual_patterns"] == pytest.approx(
        len(after - before) / len(after)
    )

    # The rules read a sensitive column as it was released.
    labelled = original.assign(ward=released["ward"], plan=released["plan"]).dropna(
        subset="outcome"
    )
    is_test = is_test_row(labelled["outcome"])
    training, testing = labelled[~is_test], labelled[is_test]
    weight = (
        1 / training["outcome"].value_counts()
        if class_weight == "balanced"
        else Counter(training["outcome"].unique())
    )

    def judged(tree):
        says = {
            index: tree["classes"][np.argmax(node["weights"])]
            for index, node in enumerate(tree["nodes"])
            if not node["split"]
        }
        covered = {leaf: Counter() for leaf in says}
        for _, person in training.iterrows():
            covered[leaf_of(tree, person)][person["outcome"]] += weight[person["outcome"]]
        wrong = [not c or c[says[leaf]] < max(c.values()) - 1e-12 for leaf, c in covered.items()]
        return says, wrong

    for name, metrics in report["models"].items():
        tree = json.loads((federation.out("insurer") / f"model-{name}.json").read_text())
        (says, wrong), (_, wrong_as_mined) = judged(tree), judged(mined[name].model_dump())
        right = [
            says[leaf_of(tree, person)] == person["outcome"] for _, person in testing.iterrows()
        ]
        assert metrics["leaves"] == len(says) > 1
        assert metrics["artifactual_patterns"] == pytest.approx(np.mean(wrong_as_mined))
        assert sum(wrong) <= sum(wrong_as_mined) <= metrics["corrected_rules"] + sum(wrong)
        assert metrics["on_original"]["accuracy"] == pytest.approx(np.mean(right))
        assert min(tree["nodes"][leaf]["people"] for leaf in says) >= 10


@pytest.mark.parametrize("class_weight", ["none", "balanced"])
def test_with_no_protection_nothing_is_hidden_lost_or_made_up(class_weight):
    report = ppdm.simulate(
        split(population(700)),
        id="id",
        label="outcome",
        method="none",
        max_joint_risk=1,
        classifiers=["cart", "c45"],
        class_weight=class_weight,
        seed=1,
    ).to_dict()
    for metrics in (report["patterns"], report["parties"]["hospital"]):
        names = ("hiding_failure", "misses_cost", "artifactual_patterns")
        assert [metrics[name] for name in names] == [1, 0, 0]
    for name, model in report["models"].items():
        assert model["artifactual_patterns"] == 0
        assert model["on_original"]["confusion"] == model["on_released"]["confusion"]
        assert model["on_original"]["auc"] == pytest.approx(model["on_released"]["auc"])
        assert model["on_released"] == report["baseline"][name]


def test_past_its_limits_the_audit_samples_and_says_so(monkeypatch):
    monkeypatch.setattr(limits, "AUDIT_ROWS", 200)
    monkeypatch.setattr(limits, "AUDIT_PAIRS", 9)
    tables = split(population())
    report = ppdm.simulate(tables, id="id", label="outcome", seed=1, **PLAIN).to_dict()
    audit = report["audit"]
    assert (audit["rows"], audit["columns"], audit["sampled"]) == (200, 7, True)
    assert (audit["counted_pairs"], audit["pairs"], audit["reason"]) == (9, 16, None)
    assert audit["exact_counts"] <= audit["rows"]
    low, high = report["patterns"]["misses_cost_ci"]
    assert low <= report["patterns"]["misses_cost"] <= high > low
    assert report["models"]["cart"]["on_original"]["rows"] < report["rows"]["test"]


@pytest.fixture(scope="module")
def unprotected(tmp_path_factory):
    """The rows have no noise, so only the counts' own stands between a party and the truth."""
    out, people = tmp_path_factory.mktemp("unprotected"), population(900)
    top = ppdm.simulate(
        split(people, 0),
        id="id",
        label="outcome",
        method="none",
        share_units=True,
        seed=2,
        out=out,
        **PLAIN,
    )
    folder = out / "parties" / "insurer"
    return top, json.loads((folder / "report.json").read_text())["models"], folder, people


def test_a_party_is_shown_no_exact_count_and_its_figures_come_from_the_same_cells(unprotected):
    top, shown, *_ = unprotected
    for name, exact in top.to_dict()["models"].items():
        for key in ("on_original", "on_released"):
            errors = np.subtract(shown[name][key]["confusion"], exact[key]["confusion"])
            assert 0 < np.abs(errors).max() < 15 and errors.sum() == 0
        figures, risks = shown[name]["on_original"], shown[name]["risk_bands"]
        confusion = np.array(figures["confusion"])
        assert figures["accuracy"] == pytest.approx(confusion.trace() / confusion.sum())
        assert (
            figures["accuracy_ci"][0] < exact["on_original"]["accuracy"] < figures["accuracy_ci"][1]
        )
        assert figures["auc_ci"][0] < exact["on_original"]["auc"] < figures["auc_ci"][1]
        assert sum(band["people"] for band in risks["bands"]) == confusion.sum()
        assert (
            sum(band["cases"] for band in risks["bands"])
            == figures["per_class"][risks["outcome"]]["rows"]
        )


def test_the_model_file_does_not_give_a_leafs_cells(unprotected):
    """The label's holder knows who trains, and sets the model's weights against the true cells."""
    _, _, folder, people = unprotected
    tree = json.loads((folder.parents[1] / "model-cart.json").read_text())
    leaves = people.assign(leaf=[leaf_of(tree, person) for _, person in people.iterrows()])
    true = leaves.groupby("leaf").size() * 0.7
    shown = pd.Series({leaf: tree["nodes"][leaf]["people"] for leaf in true.index})
    assert np.corrcoef(true, shown)[0, 1] > 0.95

    exact = Tree.model_validate(tree)
    rng = np.random.default_rng(0)
    again = blurring._with_noisy_leaves(
        exact, lambda cells: cells + rng.normal(0, 2, cells.shape), 10
    )
    moved = [again.nodes[leaf].people - exact.nodes[leaf].people for leaf in exact.leaves]
    assert 1.5 < np.std(moved) < 4.5
    assert [node.predicted for node in again.nodes if not node.split] == [
        exact.nodes[leaf].predicted for leaf in exact.leaves
    ]


def test_balanced_weights_and_the_auc_do_not_give_the_size_of_a_class(federation):
    people = population(300, seed=4)
    federation.open(tables=split(people, 0), classifiers=["cart"], class_weight="balanced")
    report = federation.run()["insurer"]

    tree = json.loads((federation.out("insurer") / "model-cart.json").read_text())
    sizes = report["rows"]["train"] / 2 / np.array(tree["class_weights"])
    true = people["outcome"][~is_test_row(people["outcome"])].value_counts()[tree["classes"]]
    assert 0.1 < np.abs(sizes - true).max() < 8
    auc = report["models"]["cart"]["on_released"]["auc"]
    assert auc == round(auc, 3)


def test_the_fractions_in_a_leafs_weights_do_not_pass_through_the_noise(unprotected):
    tree = Tree.model_validate_json((unprotected[2] / "model-cart.json").read_bytes())
    given = []

    blurring._with_noisy_leaves(tree, lambda cells: given.append(cells) or cells, 10)

    assert not (given[0] % 1).any()


def test_hiding_failure_across_parties_comes_from_noisy_counts_and_has_an_interval():
    report = ppdm.simulate(
        split(population(900)),
        id="id",
        label="outcome",
        sensitive="plan",
        max_disclosure=1,
        strength=0.6,
        seed=1,
        baseline=False,
        **PLAIN,
    ).to_dict()

    low, high = report["patterns"]["hiding_failure_ci"]
    assert low <= report["patterns"]["hiding_failure"] <= high > low
    assert 3.9 < report["privacy"]["epsilon"] <= 4 and not report["privacy"]["whole_study"]
