"""docs/analyst.md's Python and its config, run as they stand."""

import re
from pathlib import Path

import pandas as pd

from ppdm.client.serve_config import ServeConfig
from tests.support.federation import Federation
from tests.support.scoring import new_people, served, study_people

ROOT = Path(__file__).parents[1]


def blocks(language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / "docs/analyst.md").read_text(), re.S)


def test_the_guide_runs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {"id": "nhs_number", "outcome": "readmitted"}
    known, new = study_people(300).rename(columns=names), new_people(20, 3).rename(columns=names)
    known.loc[:9, "readmitted"] = None
    known[["nhs_number", "age", "ward", "readmitted"]].to_csv("patients.csv", index=False)
    new[["nhs_number", "age", "ward"]].to_csv("january.csv", index=False)
    pd.concat([known, new])[["nhs_number", "claims", "plan"]].to_csv("claims.csv", index=False)
    Path("serve.toml").write_text(
        blocks("toml")[0].replace("\nid = ", "\nshare-units = true\nid = ")
    )
    with Federation(tmp_path) as federation:
        federation.start().join("insurer")
        variables = {"invitation": federation.members.invite("hospital").encode()}
        federation.open("readmission", {}, label="readmitted", parties=("hospital", "insurer"))
        with served(federation, {"insurer": Path("serve.toml")}):
            for block in blocks("python"):
                exec(block, variables)
    assert len(variables["study"].predictions) == 10
    assert (
        variables["risks"].cart.tolist() == variables["model"].predict(variables["pooled"]).tolist()
    )


def test_the_deployed_config_is_valid(tmp_path):
    (tmp_path / "claims.csv").touch()
    text = (ROOT / "deploy/serve.toml").read_text().replace("/srv/exports/", "")
    (tmp_path / "serve.toml").write_text(text)
    assert ServeConfig.read(tmp_path / "serve.toml").max_people == {"readmission": 1000}
