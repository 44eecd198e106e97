import io
import json
import shlex

import numpy as np
from rich.console import Console
from typer.testing import CliRunner

from ppdm.client.cli.main import app
from ppdm.common.basics.errors import PrivacyRefusal
from ppdm.common.model.options import ReaderOptions
from ppdm.compare.charts import frontier
from ppdm.compare.summary import show_comparison

NOISE = 'methods = [{method = "additive-noise", strength = %s}]'


def chosen(comparison):
    return comparison.by_dataset[0].recommendation


def shown(comparison):
    text = io.StringIO()
    show_comparison(comparison, Console(file=text))
    return text.getvalue()


def test_a_tuned_setting_stands_for_its_family(run, tmp_path):
    comparison = run(NOISE % '["tuned", 0.01, 4]')
    assert chosen(comparison).command_line == "--method additive-noise --max-risk 0.2"
    page = (tmp_path / "out" / "comparison.html").read_text("utf-8")
    assert chosen(comparison).command_line in page
    assert chosen(comparison).command_line in shown(comparison)
    assert page.count("<svg") == 3
    assert "It was the only candidate" in shown(comparison)


def test_a_fixed_setting_needs_a_margin(run):
    """Where its figure is an attack's on one draw. A bound is the same for every draw."""
    swaps = 'methods = [{method = "rank-swap", window_percent = [1, 50]}]'
    risk = run(swaps).summary["risk"].iloc[-1]
    assert chosen(run(swaps, max_risk=risk + 0.01)) is None
    flags = chosen(run(swaps, max_risk=0.5)).flags
    assert flags == ("--method", "rank-swap", "--set", "window_percent=50", "--max-risk", "0.5")


def test_nothing_is_recommended_that_a_client_would_refuse(run, monkeypatch):
    def refuse(*_):
        raise PrivacyRefusal("Over the ceiling.")

    monkeypatch.setattr("ppdm.compare.recommendation.protect", refuse)
    assert "None is safely within the ceiling of 20%" in shown(run(NOISE % '"tuned"'))


def test_the_flags_release_the_columns_that_were_compared(run, people):
    frame = people().rename(columns={"pulse": "-owner's [b]pulse"})
    frame.insert(0, "id", np.arange(150))
    grid = f"""{NOISE % '"tuned"'}
        [datasets.people]
        sensitive = "-owner's [b]pulse"
    """
    comparison = run(grid, {"people": frame}, reader=ReaderOptions(missing=("n/a",)))
    line = next(line for line in shown(comparison).splitlines() if "--method" in line)
    flags = ["--drop", "id", "--sensitive=-owner's [b]pulse", "--missing", "n/a"]
    assert shlex.split(line)[4:] == flags


def test_a_rare_outcome_is_ranked_by_auc(run, people):
    frame = people(400)
    frame = frame[(frame["outcome"] == "well") | (frame.index < 60)]
    assert run("methods = []", {"rare": frame}).metric == "auc"
    assert run('methods = []\nmetric = "f1"', {"rare": frame}).metric == "f1"


def test_the_frontier_keeps_what_nothing_beats_on_both():
    points = [(0.5, 0.7), (0.1, 0.5), (0.1, 0.6), (0.3, 0.55), (0.9, 0.7)]
    assert frontier(points) == [(0.1, 0.6), (0.5, 0.7)]


def test_submit_accepts_the_flags_on_fewer_rows(run, people, federation):
    frame = people(200)
    frame.insert(0, "id", np.arange(200))
    frame.insert(1, "mail", [f"p{n}@example.org" for n in range(200)])
    grid = (
        'methods = [{method = "mondrian", l = 2, quasi_identifiers = ["age", "weight", "pulse"]}]'
    )
    flags = chosen(run(grid, {"people": frame}, max_risk=0.15)).flags
    federation.open(tables={"hospital": frame.head(160)}, selection="none", classifiers=["c45"])
    home, out = federation.homes["hospital"].path, federation.out("hospital")
    submit = ["submit", "study", federation.file("hospital"), "--id", "id", *flags, "--yes"]
    submit += ["--max-joint-risk", 1]
    result = CliRunner().invoke(app, [*map(str, [*submit, "--home", home, "--out", out])])
    assert result.exit_code == 0, result.exception
    sent = json.loads((out / "report.json").read_text())["parties"]["hospital"]
    assert (sent["method"], sent["settings"]["l"], sent["max_risk"]) == ("mondrian", 2, 0.15)
    assert max(sent["risk"]["linkage"], sent["risk"]["interval"]) <= 0.15
