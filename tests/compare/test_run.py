import re

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from ppdm.common.basics.errors import InputError
from ppdm.compare import workers

NOISE = 'methods = [{method = "controlled-noise", strength = [0.5, 3]}]'


@pytest.fixture
def evaluated(monkeypatch):
    """The variants that are computed from now on."""
    names, real = [], workers.evaluate

    def evaluate(sample, cell):
        names.append(cell.variant.name)
        return real(sample, cell)

    monkeypatch.setattr(workers, "evaluate", evaluate)
    return names


def test_the_csv_has_a_row_for_each_fold_and_every_figure(run, tmp_path):
    head = 'folds = 3\nselections = ["none", "cfs"]\nclassifiers = ["c45", "naive-bayes"]\n'
    run(NOISE, head=head)
    results = pd.read_csv(tmp_path / "out" / "results.csv")
    assert len(results) == 3 * 2 * 2 * 2 * 3
    assert not results.duplicated(["variant", "selection", "classifier", "repeat", "fold"]).any()
    gaps = set(results.columns[results.isna().any()])
    trees_only = {"leaves", "tree_artifactual_patterns"}
    may_lack = {"settings", "setting", "artifactual_patterns", "note", "error"}
    assert gaps <= trees_only | may_lack

    summary = pd.read_csv(tmp_path / "out" / "summary.csv")
    none, weak, strong = (own.reset_index() for _, own in summary.groupby("variant", sort=False))
    assert np.allclose(strong["accuracy_ratio"], strong["accuracy"] / none["accuracy"])
    assert none["accuracy"].mean() > strong["accuracy"].mean()
    for falling in ("linkage", "disclosure_risk"):
        assert none[falling][0] > weak[falling][0] > strong[falling][0]
    assert 0 == none["information_loss"][0] < weak["information_loss"][0]
    assert (none["selection_agreement"] == 1).all()


def test_a_label_of_pure_chance_is_not_learned(run, people):
    frame = people(300).assign(outcome=np.random.default_rng(5).choice(["a", "b"], 300))
    head = 'repeats = 1\nselections = "none"\nclassifiers = "c45"\nmin_leaf = 1\nmeasures = []\n'
    assert run("methods = []", {"chance": frame}, head=head).summary["accuracy"][0] < 0.6


def test_an_interrupted_run_goes_on_and_ends_the_same(run, metrics, evaluated, monkeypatch):
    whole = metrics(run(NOISE, out="whole"))
    counting = workers.evaluate

    def interrupted(sample, cell):
        if cell.variant.settings.get("strength") == 3:
            raise KeyboardInterrupt
        return counting(sample, cell)

    monkeypatch.setattr(workers, "evaluate", interrupted)
    with pytest.raises(KeyboardInterrupt):
        run(NOISE)
    monkeypatch.setattr(workers, "evaluate", counting)
    evaluated.clear()
    pd.testing.assert_frame_equal(metrics(run(NOISE)), whole, check_exact=True)
    assert evaluated == ["controlled-noise strength=3"]


def test_no_cell_is_reused_after_a_change(run, people, evaluated, tmp_path):
    def computed(grid="", frame=None, **options):
        evaluated.clear()
        run(f"measures = []\nmethods = []\n{grid}", frame and {"people": frame()}, **options)
        return len(evaluated)

    def one_cell_changed():
        frame = people()
        frame.loc[7, "age"] += 0.1
        return frame

    assert (computed(), computed(), computed("workers = 1")) == (1, 0, 0)
    assert computed(frame=one_cell_changed) == 1
    assert computed(seed=1) == computed(label="region") == computed("min_leaf = 3") == 1
    assert computed("max_risk = 0.1") == computed('datasets.people.sensitive = "age"') == 1
    for stored in (tmp_path / "out" / "cells").iterdir():
        stored.write_text("{")
    assert computed() == 1


def test_a_changed_hierarchy_is_a_change(run, evaluated, tmp_path):
    grid = 'measures = []\nmethods = [{method = "mondrian", k = 5, hierarchies = "trees"}]'
    with pytest.raises(InputError, match="hierarchies"):
        run(grid)
    (tmp_path / "trees").mkdir()
    for east in ("warm", "cold"):
        (tmp_path / "trees" / "region.csv").write_text(f"north;cold;*\nsouth;warm;*\neast;{east};*")
        assert set(run(grid).results["status"]) == {"ok"}
    assert sum(name.startswith("mondrian") for name in evaluated) == 2


def test_a_failed_cell_is_recorded_beside_the_rest(run, tmp_path):
    comparison = run('methods = [{method = "mondrian", k = [5, 1000]}]')
    status = comparison.results.groupby("variant")["status"].agg(set).to_dict()
    assert status == {"none": {"ok"}, "mondrian k=5": {"ok"}, "mondrian k=1000": {"failed"}}
    assert comparison.results["error"].dropna().str.contains("k").all()
    assert "mondrian k=1000 failed" in (tmp_path / "out" / "comparison.html").read_text("utf-8")


def test_a_crash_is_tried_again_and_all_failing_is_an_error(run, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr("ppdm.compare.folds.evaluate", lambda *_: 1 / 0)
        with pytest.raises(InputError, match="The first: ZeroDivisionError"):
            run("methods = []")
    assert set(run("methods = []").results["status"]) == {"ok"}


def test_odd_names_give_the_same_figures_and_stay_text(run, people, metrics, tmp_path):
    names = ["weight (kg)", "owner's age", "=1+1", "{{ 7 * 7 }}", "<b>x</b>"]
    odd = run(NOISE, {"=SUM(1)<i>": people().set_axis(names, axis=1)}, out="odd")
    pd.testing.assert_frame_equal(
        *(metrics(own).drop(columns="dataset") for own in (odd, run(NOISE)))
    )
    page = (tmp_path / "odd" / "comparison.html").read_text("utf-8")
    assert "&lt;b&gt;x&lt;/b&gt;" in page
    assert not re.search(r"<b>x|\)<i>|<script|https?://", page)
    assert not re.search(r'^"?=', (tmp_path / "odd" / "results.csv").read_text("utf-8"), re.M)


def test_several_datasets_are_tested_against_each_other(run, people, tmp_path):
    tables = {f"site{n}": people(60, seed=n) for n in range(6)}
    head = 'folds = 2\nrepeats = 1\nselections = "none"\nclassifiers = ["naive-bayes", "c45"]\n'
    grid = 'measures = []\nmethods = [{method = "additive-noise", strength = 9}, "ipso"]'
    summary = run(grid, tables, head=head).summary
    scores = summary.pivot_table("accuracy", "dataset", "variant").round(12)
    tests = pd.read_csv(tmp_path / "out" / "tests.csv")
    methods = tests[(tests["compared"] == "variant") & tests["within"].isna()].set_index("test")
    assert methods.loc["friedman", "p"] == pytest.approx(
        stats.friedmanchisquare(*scores.values.T)[1]
    )
    for _, row in methods.loc["wilcoxon"].iterrows():
        pair = (scores[row["first"]] - scores[row["second"]]).round(11)
        assert row["p"] == pytest.approx(stats.wilcoxon(pair, zero_method="zsplit").pvalue)
    assert len(methods.loc["holm"]) == 3
    assert "classifier" in set(tests["compared"])
    assert "Friedman" in (tmp_path / "out" / "comparison.html").read_text("utf-8")


def test_parties_are_measured_alone_and_merged(run):
    comparison = run('parties = 2\nmethods = [{method = "controlled-noise", strength = 0.2}]')
    noisy = comparison.parties[comparison.parties["method"] != "none"]
    assert noisy["unchanged_columns"].tolist() == pytest.approx([1 / 3, 1 / 3])
    merged = comparison.summary.iloc[1]
    assert merged["joint_linkage"] > merged["linkage"] == pytest.approx(noisy["linkage"].max())
    assert "Score against merged risk" in (comparison.out / "comparison.html").read_text()


def test_the_results_never_replace_an_input(run, people):
    with pytest.raises(InputError, match="overwrite"):
        run("", {"results": people()}, out=".")
    with pytest.raises(InputError, match="Cannot write"):
        run("", out="people.csv")
