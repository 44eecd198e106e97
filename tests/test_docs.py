"""The manual's Python runs as it stands, and its links lead somewhere."""

import re
from pathlib import Path

import pandas as pd
import pytest

import ppdm
from ppdm.client.serve_config import ServeConfig
from tests.support.federation import Federation
from tests.support.people import population
from tests.support.scoring import served

ROOT = Path(__file__).parents[1]
ANALYST, SCORING = "docs/analyst.md", "docs/scoring.md"


def files(*patterns):
    found = (path for pattern in patterns for path in ROOT.glob(pattern))
    return sorted(path.relative_to(ROOT).as_posix() for path in found)


def read(name):
    return (ROOT / name).read_text("utf-8")


PAGES = files("README.md", "docs/*.md", "deploy/*.md", "benchmarks/papers/*.md")


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", read(page), re.S)


def run_python(page, **variables):
    """A page's blocks share their variables, as a notebook's cells do."""
    for block in blocks(page, "python"):
        exec(compile(block, f"a block of {page}", "exec"), variables)
    return variables


def prose(page):
    return re.sub(r"```.*?```", "", read(page), flags=re.S)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.M)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize(
    "page", [p for p in PAGES if p not in (ANALYST, SCORING) and blocks(p, "python")]
)
def test_the_python_runs(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    people = population(300)
    events = pd.DataFrame({"patient": ["a", "a", "b"], "cost": [1.5, 2.0, 4.0]})
    events.to_csv("dispensings.csv", index=False)
    run_python(
        page,
        ppdm=ppdm,
        frame=people[["age", "ward", "outcome"]].assign(income=people["claims"]),
        a=people[["id", "age", "ward", "outcome"]],
        b=people[["id", "claims", "plan"]],
    )


def test_the_page_on_scoring_runs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {"id": "nhs_number", "outcome": "readmitted"}
    known, new = (
        population(rows, seed).rename(columns=names) for rows, seed in ((600, 0), (20, 3))
    )
    new[["nhs_number", "age", "ward"]].to_csv("january.csv", index=False)
    pd.concat([known, new])[["nhs_number", "claims", "plan"]].to_csv("claims.csv", index=False)
    Path("serve.toml").write_text(blocks(SCORING, "toml")[0])
    terms = {"label": "readmitted", "parties": ("hospital", "insurer"), "max_joint_risk": 0.09}
    with Federation(tmp_path) as federation:
        federation.start().join("hospital", "insurer")
        federation.open("readmission", {}, classifiers=("scorecard",), **terms)
        client = ppdm.Client(federation.homes["hospital"].path)
        with served(federation, {"insurer": Path("serve.toml")}):
            own = known[["nhs_number", "age", "ward", "readmitted"]]
            client.submit("readmission", own, id="nhs_number", approve=True)
            risks = run_python(SCORING, pd=pd, client=client)["risks"]
    assert risks["combined"].count() == 20


def test_the_deployed_config_is_valid(tmp_path):
    (tmp_path / "claims.csv").touch()
    text = read("deploy/serve.toml").replace("/srv/exports/", "")
    (tmp_path / "serve.toml").write_text(text)
    assert ServeConfig.read(tmp_path / "serve.toml").scoring["readmission"].max_people == 1000


@pytest.mark.parametrize("page", PAGES)
def test_every_relative_link_resolves(page):
    broken = []
    for link in re.findall(r"\]\((?!\w+:)([^)\s]+)\)", prose(page)):
        path, _, anchor = link.partition("#")
        target = (ROOT / page).parent / path if path else ROOT / page
        if not target.exists() or (anchor and anchor not in anchors(target)):
            broken.append(link)
    assert not broken


def test_every_page_that_the_source_names_exists():
    sources = files(
        "ppdm/**/*.py",
        "ppdm/**/*.html",
        "proto/**/*.proto",
        "benchmarks/**/*.py",
        "tests/**/*.py",
        "deploy/**/*.*",
        "pyproject.toml",
    )
    named = {page for name in sources for page in re.findall(r"docs/[\w-]+\.md", read(name))}
    assert named
    assert named <= set(PAGES)
