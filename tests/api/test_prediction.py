import copy
import json
import random
import sqlite3
from contextlib import closing

import numpy as np
import pandas as pd
import pytest

import ppdm
from ppdm.api.prediction import predict_file
from ppdm.common.basics.errors import InputError
from ppdm.common.model.options import ReaderOptions
from ppdm.common.model.tree import Feature, Node, Split, Tree

PEOPLE = """\
ID,clinic.age,insurer.age,region,seen
007,30,60,1,2020-01-01
=2+2,30,20,2,2020-01-01
c,70,20,2,2020-01-01
d,70,20,9,2021-01-01
e,,,,2021-01-01
"""


def fork(feature, children, **fields):
    split = Split(feature=feature, children=children, **fields)
    return Node(people=40, weights=(20, 20), split=split)


def leaf(sick):
    return Node(people=10, weights=(10 - sick, sick))


TREE = Tree(
    algorithm="cart",
    classes=("well", "=sick"),
    features=(
        Feature(party="clinic", column="age", kind="number", units="real"),
        Feature(party="insurer", column="age", kind="number", units="real"),
        Feature(party="shop", column="region", kind="category", units="real", categories=[["2"]]),
        Feature(party="shop", column="seen", kind="date", units="real"),
    ),
    nodes=(
        fork(0, (1, 2), threshold=50.5, percentile=50, missing=1),
        fork(1, (3, 4), threshold=40.5, percentile=50),
        fork(2, (5, 6), groups=((0,), ()), other=1, missing=0),
        *(leaf(1), leaf(2)),
        fork(3, (7, 8), threshold=18400.5, percentile=50),
        *(leaf(7), leaf(8), leaf(9)),
    ),
)


@pytest.fixture
def predict(tmp_path):
    def run(model=TREE, people=PEOPLE, out="out.csv", **options):
        data = model.model_dump_json().encode() if isinstance(model, Tree) else model
        (tmp_path / "model.json").write_bytes(data)
        (tmp_path / "people.csv").write_text(people)
        paths = (tmp_path / name for name in ("model.json", "people.csv", out))
        rows = predict_file(*paths, reader=ReaderOptions(), **options)
        frame = pd.read_csv(tmp_path / out, dtype=str)
        assert len(frame) == rows
        return frame

    return run


def test_ids_classes_and_probabilities(predict):
    assert predict().to_dict("list") == {
        "ID": ["007", "'=2+2", "c", "d", "e"],
        "cart": ["well", "well", "'=sick", "'=sick", "'=sick"],
        "cart P(well)": ["0.8", "0.9", "0.2", "0.3", "0.1"],
        "cart P(=sick)": ["0.2", "0.1", "0.8", "0.7", "0.9"],
    }


def test_an_id_is_optional(predict):
    people = PEOPLE.replace("ID", "patient")
    assert predict(people=people).columns[0] == "cart"
    assert predict(people=people, id="Patient").columns[0] == "patient"


def test_predictions_from_a_database_carry_its_key_or_are_refused(predict, tmp_path):
    expected = predict(people=PEOPLE.replace("ID", "ref"), id="ref")
    files = [tmp_path / name for name in ("model.json", "people.db", "out.csv")]
    with closing(sqlite3.connect(files[1])) as database:
        people = pd.read_csv(tmp_path / "people.csv")
        people.to_sql("keyed", database, index=False, dtype={"ref": "TEXT PRIMARY KEY"})
        people.to_sql("bare", database, index=False)
    predict_file(*files, reader=ReaderOptions(table="keyed"))
    assert pd.read_csv(files[2], dtype=str).equals(expected)
    for reader in (ReaderOptions(table="bare"), ReaderOptions(query="SELECT * FROM keyed")):
        with pytest.raises(InputError, match="--id"):
            predict_file(*files, reader=reader)
        assert predict_file(*files, reader=reader, id="ref") == 5


def test_no_direction_control_stays_raw_in_the_output(predict):
    people = PEOPLE.replace("007", "0\u202e0\u20667").replace("\nc,", "\nc\u200fc,")
    assert list(predict(people=people).ID[:3]) == ["0\\u202e0\\u20667", "'=2+2", "c\\u200fc"]


def test_a_tree_of_one_leaf(predict):
    assert list(predict(TREE.replace(features=(), nodes=(leaf(2),)))["cart"]) == ["well"] * 5


def test_categories_spelled_another_way_are_pointed_out(predict, caplog):
    predict(people=PEOPLE.replace(",2,", ",two,").replace(",1,", ",one,").replace(",9,", ",nine,"))
    assert "'region' has none of the categories" in caplog.text


def test_a_model_without_a_scale_judges_by_its_thresholds(predict):
    header = "clinic.age,insurer.age,region,seen\n"
    assert len(predict(people=header + "99,18,2,2030-01-01\n" * 9)) == 9
    with pytest.raises(InputError, match=r"'clinic\.age' seems to be on another scale"):
        predict(people=header + "600,50,2,2020-01-01\n" * 9)


def test_a_trained_model_tells_another_cohort_from_another_coding(tmp_path):
    rng = np.random.default_rng(0)
    stage = rng.choice(["I", "II", "III", "IV"], 900, p=[0.4, 0.2, 0.2, 0.2]).astype(object)
    stage[0] = "one of a kind"
    people = pd.DataFrame({"id": range(900), "age": rng.uniform(18, 90, 900), "stage": stage})
    people["y"] = (people.age > 50) & (stage != "I")
    parties = {"a": people[["id", "age", "y"]], "b": people[["id", "stage"]]}
    ppdm.simulate(
        parties,
        id="id",
        label="y",
        max_joint_risk=1,
        classifiers=["cart"],
        seed=1,
        share_units=True,
        out=tmp_path,
    )
    text = (tmp_path / "model-cart.json").read_text()
    assert "one of a kind" not in text and f"{people.age.max():.3f}" not in text
    model = ppdm.load_model(tmp_path / "model-cart.json")
    assert set(model.predict(people[(people.age > 80) & (stage >= "III")])) == {"true"}
    with pytest.raises(InputError, match="'age' seems to be on another scale"):
        model.predict(people.assign(age=people.age * 12))
    with pytest.raises(InputError, match="'stage' has categories that the model does not know"):
        model.predict(people.assign(stage="stage " + people.stage))


def test_an_empty_column_is_gaps(predict):
    frame = predict(people="clinic.age,insurer.age,region,seen\n70,,,\n30,,,\n")
    assert list(frame["cart P(=sick)"]) == ["0.8", "0.1"]


@pytest.mark.parametrize(
    ("people", "message"),
    [
        ("age,region,seen\n30,1,2020-01-01\n", "could be any of 'clinic.age', 'insurer.age'"),
        (PEOPLE.replace("region", "area"), "lacks columns .* 'shop.region'"),
        (PEOPLE.replace(",30,", ",young,"), "'clinic.age' holds numbers, but"),
        (PEOPLE.replace(",30,", ",young,").replace(",70,", ",old,"), "'clinic.age' holds text"),
        (PEOPLE.replace("-01-01", ""), "'seen' holds numbers, .* Excel's serial numbers"),
    ],
)
def test_a_table_that_does_not_fit(predict, people, message):
    with pytest.raises(InputError, match=message):
        predict(people=people)


@pytest.mark.parametrize("units", ["hidden", "released"])
def test_the_party_that_kept_its_units_is_named(predict, units):
    features = [f.replace(units=units) if f.party == "insurer" else f for f in TREE.features]
    with pytest.raises(InputError, match="'insurer' did not share units"):
        predict(TREE.replace(features=tuple(features)))


def test_an_input_is_never_replaced(predict):
    with pytest.raises(InputError, match="would replace an input"):
        predict(out="people.csv")


def test_a_newer_format_is_refused(predict):
    with pytest.raises(InputError, match=r"format 2.*Upgrade"):
        predict(json.dumps({"format": 2, "forest": []}).encode())


@pytest.mark.parametrize("data", [b"", b"[" * 100_000, b"\xff\xfe", b"[]", b'{"format": 1}'])
def test_a_file_that_is_no_model(predict, data):
    with pytest.raises(InputError, match=r"model-NAME\.json"):
        predict(data)


def slots(value):
    keys = value if isinstance(value, dict) else range(len(value))
    for key in keys:
        yield value, key
        if isinstance(value[key], dict | list):
            yield from slots(value[key])


def test_a_damaged_model_scores_or_is_refused(predict):
    rng, outcomes = random.Random(0), set()
    numbers = [0, 1, 2, 3, -1, 10**30, 1e308, 5e-324, float("nan"), True]
    others = [None, "", "age", "category", "number", "date", "well", [], [[]], [0, 0], {}]
    for _ in range(300):
        document = TREE.model_dump(mode="json")
        for _ in range(rng.randint(1, 2)):
            holder, key = rng.choice(list(slots(document)))
            alike = numbers if isinstance(holder[key], int | float) else others
            holder[key] = copy.deepcopy(
                rng.choice(alike if rng.random() < 0.8 else numbers + others)
            )
        data = bytearray(json.dumps(document).encode())
        if rng.random() < 0.1:
            data[rng.randrange(len(data))] = rng.randrange(256)
        try:
            outcomes.add(len(predict(bytes(data))))
        except InputError:
            outcomes.add("refused")
    assert outcomes == {5, "refused"}
