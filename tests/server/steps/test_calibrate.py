"""The joint ceiling within each class, judged by an attacker who shares no code with the bound."""

import numpy as np
import pandas as pd
import pytest

import ppdm
from tests.sanitizers.attacker import linked


def cohort(**classes):
    rng = np.random.default_rng(0)
    y = np.repeat(list(classes), list(classes.values()))
    frame = pd.DataFrame(rng.normal(size=(len(y), 4)) + 1.2 * (y == "case")[:, None])
    return frame.add_prefix("x").assign(y=y, id=range(len(y)))


def study(frame, **options):
    parties = {"a": frame[["id", "x0", "y"]], "b": frame[["id", "x1", "x2", "x3"]]}
    how = {"id": "id", "label": "y", "classifiers": "cart", "baseline": False, "seed": 0}
    return ppdm.simulate(parties, **how, **options).to_dict()


def test_a_rare_outcomes_cases_are_linked_at_no_more_than_twice_the_ceiling(tmp_path):
    frame = cohort(case=100, well=1900)
    report = study(frame, max_joint_risk=0.09, out=tmp_path)
    parts = (pd.read_parquet(tmp_path / "parties" / each / "released.parquet") for each in "ab")
    merged = pd.concat([part.set_index(part.pop("id").astype(int)) for part in parts], axis=1)
    found = linked(frame, merged.sort_index())[frame.y == "case"].mean().max()
    assert found <= 0.18 and 0.12 < report["joint_risk"]["most_exposed_class"] <= 0.18
    assert report["models"]["cart"]["on_original"]["auc"] > 0.75


def test_classes_with_too_few_matched_people_leave_as_one():
    report = study(cohort(case=150, well=250, alone=1, few=11))
    assert sorted(report["classes"]) == ["(rare)", "case", "well"]
    assert (
        "alone" not in str(report["parties"]) and report["joint_risk"]["most_exposed_class"] <= 0.18
    )


@pytest.mark.parametrize(
    ("classes", "options", "words"),
    [({"alone": 1}, {}, "under 12 people"), ({}, {"sensitive": "y"}, "marked sensitive")],
)
def test_a_label_that_no_noise_can_protect_is_refused(classes, options, words):
    with pytest.raises(ppdm.PrivacyRefusal, match=f"{words}.*private study"):
        study(cohort(case=150, well=250, **classes), **options)
