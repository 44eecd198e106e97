"""The manual's Python runs as it stands, and its links lead somewhere."""

import re
from pathlib import Path

import pandas as pd
import pytest

import ppdm
from ppdm.client.serve_config import ServeConfig
from tests.support.people import population

ROOT = Path(__file__).parents[1]
ANALYST = "docs/analyst.md"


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


@pytest.mark.parametrize("page", [p for p in PAGES if p != ANALYST and blocks(p, "python")])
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


def test_the_deployed_config_is_valid(tmp_path):
    (tmp_path / "claims.csv").touch()
    text = read("deploy/serve.toml").replace("/srv/exports/", "")
    (tmp_path / "serve.toml").write_text(text)
    assert ServeConfig.read(tmp_path / "serve.toml").max_people == {"readmission": 1000}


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
