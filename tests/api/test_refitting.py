"""One private study, from its parties' tables to its files, and its ratios fitted again."""

import json

import numpy as np
import pandas as pd
import pytest

import ppdm
from tests.support.cohorts import BANDS, EXACT, counted, logs_of, simulated

NAMES = ["a.age", "b.plan", "a.smoker"]
KEYS = {"bands": {name: BANDS[name] for name in NAMES}, "epsilon": EXACT}


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    frame, out = simulated(900).rename_axis("id").reset_index(), tmp_path_factory.mktemp("out")
    frame = frame.rename(columns={"doses": "<b>doses"})
    at_b = ["plan", "<b>doses"]
    result = ppdm.simulate(
        {"a": frame.drop(columns=at_b), "b": frame[["id", *at_b]]},
        **{"id": "id", "label": "dead", "classifiers": [], "out": out, "time": "days"},
        **{"odds_ratios": NAMES[:2], "hazard_ratios": NAMES, "survival_curves": ["b.plan"]},
        **{"describe": ["a.age", "b.<b>doses"], "tables": [["a.dead", "b.plan"]], **KEYS},
    )
    return frame, result, out


def test_the_files_name_the_event_and_the_references(study):
    frame, _, out = study
    for name in ("odds-ratios.csv", "hazard-ratios.csv", "survival-curves.csv"):
        assert set(pd.read_csv(out / name)["event"]) == {1}
    assert set(pd.read_csv(out / "hazard-ratios.csv")["reference"]) == {"< 50", "basic", "no"}
    one = pd.read_csv(out / "table-one.csv", dtype=str).set_index("Level")
    old, dead = frame["age"] >= 70, frame["dead"] == 1
    assert one.loc[">= 70", "dead = 1"] == f"{(old & dead).sum()} ({old[dead].mean():.1%})"
    page = (out / "report.html").read_text()
    assert "&lt;b&gt;doses" in page and "<b>doses" not in page
    assert page.count("<polyline") == 3 and "Hazard ratios" in page and "epsilon" in page


@pytest.mark.parametrize("kind", ["odds", "hazard"])
def test_the_same_question_has_the_same_answer(study, kind):
    _, result, out = study
    names = NAMES if kind == "hazard" else NAMES[:2]
    written = pd.read_csv(out / f"{kind}-ratios.csv", dtype={"event": str})
    text, saved = (out / "report.json").read_text(), out / "saved again.json"
    reordered = json.loads(text, object_pairs_hook=lambda pairs: dict(pairs[::-1]))
    saved.write_text(text, encoding="utf-16")
    for source in (result, out / "parties" / "b", reordered, saved):
        found = ppdm.refit(source, **{f"{kind}_ratios": names})
        pd.testing.assert_frame_equal(found, written, check_dtype=False)


def test_a_subset_and_another_reference_are_what_a_new_study_would_find(study):
    frame, result, _ = study
    asked = {"odds_ratios": NAMES[1:], "reference": {"b.plan": "full"}}
    found = ppdm.refit(result, **asked)
    expected = logs_of(counted(frame, **asked, **KEYS).result, "odds")
    assert found["reference"].tolist() == ["full", "full", "no"]
    assert np.log(found[["odds_ratio", "ci_low", "ci_high"]].to_numpy()) == pytest.approx(
        expected, abs=0.005
    )


@pytest.mark.parametrize(
    ("asked", "says"),
    [
        ({}, "one of odds_ratios and hazard_ratios"),
        ({"odds_ratios": ["b.plans"]}, "Did you mean 'b.plan'"),
        ({"odds_ratios": "b.plan", "reference": {"b.plan": "gold"}}, "no level 'gold'"),
        ({"odds_ratios": "b.plan", "reference": {"a.age": 50}}, "no covariate 'a.age'"),
    ],
)
def test_what_was_not_counted_is_refused(study, asked, says):
    with pytest.raises(ppdm.InputError, match=says):
        ppdm.refit(study[1], **asked)


def test_a_folder_without_a_report(tmp_path):
    with pytest.raises(ppdm.InputError, match="output folder"):
        ppdm.refit(tmp_path, odds_ratios=NAMES)
