"""docs/analyst.md from top to bottom, with the server and each party as a process of its own."""

import os
import re
import subprocess
from contextlib import ExitStack
from pathlib import Path

import pandas as pd

from tests.support.commands import BIN, finish
from tests.support.federation import eventually, free_ports

GUIDE = (Path(__file__).parents[1] / "docs" / "analyst.md").read_text("utf-8")


def run_lines(script, stack):
    """A line that ends in & goes on. All but the server end with the block."""
    running = []
    for line in script.splitlines():
        if line.startswith("ppdm-server init"):
            line += " --port {} --enrol-port {}".format(*free_ports(2))
        process = subprocess.Popen(
            ["bash", "-o", "pipefail", "-c", f"exec {line.removesuffix('&')}"],
            env=os.environ | {"PATH": f"{BIN}{os.pathsep}{os.environ['PATH']}"},
            text=True,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
        )
        stack.callback(stack.enter_context(process).kill)
        if line.startswith("ppdm-server run"):
            eventually(
                lambda: (log := Path("server.log")).exists() and "listening" in log.read_text()
            )
        elif line.endswith("&"):
            running.append(process)
        else:
            finish(process)
    for process in running:
        finish(process)


def test_one_question_goes_from_the_study_file_to_hazard_ratios(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    variables = {}
    with ExitStack() as stack:
        for language, block in re.findall(r"```(\w+)\n(.*?)```", GUIDE, re.S):
            if language == "python":
                exec(compile(block, "a block of the guide", "exec"), variables)
            elif language == "toml":
                Path("statins.toml").write_text(block)
            elif language == "sh":
                run_lines(block, stack)

    for name in ("table-one.csv", "survival-curves.csv", "hazard-ratios.csv"):
        copies = {Path(f"{p}-report", name).read_text() for p in ("north", "south", "insurer")}
        assert len(copies) == 1 and Path("rehearsal", name).exists()
    # Real noise, so the limits are some five standard deviations wide.
    ratios = {each["column"]: each["hazard_ratio"] for each in variables["ratios"]}
    assert 0.55 < ratios["drug"] < 0.87 and 1.6 < ratios["smoker"] < 2.5
    assert 1.03 < ratios["age"] < 1.05
    assert variables["crude"]["hazard_ratio"][0] > ratios["drug"] + 0.05
    cohort = variables["people"].query("age >= 50")
    assert abs(int(pd.read_csv("north-report/table-one.csv")["All"][0]) - len(cohort)) < 150
    at_end = pd.read_csv("north-report/survival-curves.csv").groupby("level")["survival"].min()
    assert (at_end - cohort["status"].eq("alive").groupby(cohort["drug"]).mean()).abs().max() < 0.1
    page = Path("south-report/report.html").read_text()
    assert "a cohort among 8,000 people, from the columns of hospital (north and south)" in page
    assert (
        "3,000 were matched and count at this site" in Path("south-report/record.html").read_text()
    )
    assert len(variables["risks"]) == 8000
