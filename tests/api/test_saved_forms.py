"""However a party saves its table, the study is the same."""

import numpy as np
import pandas as pd
import pytest

import ppdm


def as_german_excel(frame, path):
    text = frame.to_csv(index=False, sep=";", decimal=",", date_format="%d.%m.%Y", na_rep="#N/A")
    path.write_bytes(f"Export\n\n{text}".replace("\n", "\r\n").encode("cp1252"))


FORMS = {
    "table.csv": as_german_excel,
    "table.txt": lambda frame, path: frame.to_csv(path, index=False, sep="\t", encoding="utf-16"),
    "table.xlsx": lambda frame, path: frame.to_excel(path, index=False),
    "table.parquet": lambda frame, path: frame[::-1].to_parquet(path),
    "table.dta": lambda frame, path: frame.to_stata(path, write_index=False, version=118),
}


@pytest.fixture(scope="module")
def people():
    rng, rows = np.random.default_rng(0), 200
    weight = rng.normal(75, 12, rows).round(1)
    return pd.DataFrame(
        {
            "id": [f"{n:05d}" for n in range(rows)],
            "weight": np.where(rng.random(rows) < 0.05, np.nan, weight),
            "town": rng.choice(["Köln", "São Paulo", "St Ives, Cornwall"], rows),
            "seen": pd.to_datetime(rng.integers(15_000, 20_000, rows), unit="D"),
            "outcome": (weight + rng.normal(0, 8, rows) > 75).astype(float),
        }
    )


def study(people, path):
    other = people[["id"]].assign(visits=np.arange(len(people)) % 7, outcome=people["outcome"])
    found = ppdm.simulate({"a": path, "b": other}, id="id", label="outcome", seed=1).to_dict()
    return {key: found[key] for key in ("rows", "parties", "features", "patterns", "baseline")} | {
        name: (model["on_released"], model["on_original"])
        for name, model in found["models"].items()
    }


@pytest.fixture(scope="module")
def from_the_clean_file(people, tmp_path_factory):
    people.to_csv(path := tmp_path_factory.mktemp("clean") / "table.csv", index=False)
    return study(people, path)


@pytest.mark.parametrize("name", FORMS)
def test_same_study(people, from_the_clean_file, tmp_path, name):
    FORMS[name](people, tmp_path / name)
    assert study(people, tmp_path / name) == from_the_clean_file
    assert from_the_clean_file["rows"]["matched"] == len(people)
