"""A numeric label, through real clients and a real aggregator."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest

import ppdm
from ppdm.common.basics.errors import InputError
from ppdm.common.model.study_config import StudyConfig
from ppdm.server.store.merge import Merge
from tests.support.federation import Federation
from tests.support.people import population, split


def people(rows=900):
    frame = population(rows)
    noise = np.random.default_rng(1).normal(0, 60, rows)
    return frame.assign(outcome=(frame["claims"] + 10 * frame["age"] + noise).round(2))


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    """The insurer holds the label too, for other people, and writes it with decimal commas."""
    frame = people()
    frame.loc[600:, "outcome"] = np.nan
    tables = split(frame)
    tables["insurer"]["outcome"] = frame["outcome"]
    with Federation(tmp_path_factory.mktemp("bands")) as federation:
        federation.start().join()
        federation.open(tables=tables, label_bands=4, classifiers=["cart"], max_joint_risk=0.2)
        tables["insurer"].to_csv(federation.file("insurer"), index=False, sep=";", decimal=",")
        yield federation, federation.run()


def test_only_the_band_leaves_and_its_holders_agree(study):
    federation, reports = study
    label = Merge(federation.studies.named("study")).label()
    assert list(label.names) == reports["pharmacy"]["classes"]
    assert [name[:8] for name in label.names] == ["1: up to", "2: over ", "3: over ", "4: over "]
    assert label.counts().tolist() == [143, 142, 143, 142]
    assert "expected_values" not in reports["pharmacy"]


def test_the_report_is_close_to_what_new_people_get(study):
    federation, reports = study
    predictions = pd.read_csv(federation.out("hospital") / "predictions.csv", index_col="id")
    truth = people().set_index("id")["outcome"][predictions.index]
    errors = truth - predictions["cart expected"]
    scores = reports["hospital"]["expected_values"]["cart"]
    assert scores == reports["insurer"]["expected_values"]["cart"]
    assert 0.5 < scores["r2"] == pytest.approx(1 - (errors**2).mean() / truth.var(), abs=0.1)
    assert scores["mean_absolute_error"] == pytest.approx(errors.abs().mean(), rel=0.2)
    assert scores["error_of_the_mean"] == pytest.approx((truth - truth.mean()).abs().mean(), 0.2)
    assert "R²" in (federation.out("hospital") / "report.html").read_text()


def test_a_batch_has_the_expected_value_too(study):
    federation = study[0]
    tables = split(people()[600:640].drop(columns="outcome"), absent=0)

    def score(party):
        client = ppdm.Client(federation.homes[party].path)
        return client.score("study", tables[party], batch="new", approve=True)

    with ThreadPoolExecutor(3) as pool:
        at_hospital, *_ = pool.map(score, tables)
    scored = at_hospital.set_index("id")["cart expected"]
    before = pd.read_csv(federation.out("hospital") / "predictions.csv", index_col="id")
    assert scored.to_numpy() == pytest.approx(before["cart expected"][scored.index], abs=0.01)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({}, "label_bands = 5"),
        ({"label_bands": [1e6]}, "fewer than two bands"),
        ({"label_bands": 3, "label": "ward"}, "does not hold numbers"),
        ({"label_bands": 3, "odds_ratios": ["insurer.plan"]}, "two classes"),
    ],
)
def test_a_label_that_does_not_fit_is_refused(study, keys, message):
    name = f"unfit {len(study[0].studies.where())}"
    study[0].open(name, split(people(200)), **keys)
    with pytest.raises(InputError, match=message):
        study[0].submit("hospital", name)


@pytest.mark.parametrize("bands", [1, 51, True, 2.5, [], [2, 1], [1, 1], ["x"], [float("inf")]])
def test_unusable_bands_are_refused(bands):
    with pytest.raises(InputError, match="label_bands: give a number of bands"):
        StudyConfig.checked({"name": "s", "label": "y", "parties": ["a"], "label_bands": bands}, "")
