import io

import pytest
from rich.cells import cell_len
from rich.console import Console

from ppdm.common.data.table import Categories
from ppdm.common.model.metrics import AuditMetrics, JointPatterns, JointRisk
from ppdm.common.model.rules import DENOISED
from ppdm.report.notes import notes_for
from ppdm.report.rulebook import rulebooks_of, rules_text
from ppdm.terminal.summary import show_preview, show_results
from tests.report.samples import (
    ODD,
    grown_tree,
    model,
    odd_results,
    party,
    preview,
    results,
    scores,
)

EVEN = {"cart": grown_tree(4)}


def printed(show, subject, *, terminal=False, encoding="utf-8", **options):
    stream = io.TextIOWrapper(io.BytesIO(), encoding)
    console = Console(file=stream, width=60, force_terminal=terminal, color_system=None)
    show(subject, console, **options)
    stream.seek(0)
    return stream.read()


def row(text, first):
    return [line.split() for line in text.splitlines() if line.startswith(first)]


def test_the_summary_has_every_partys_figures_and_the_joined_tables():
    joint = JointRisk(linkage=0.8, interval=0.1, bound=0.9)
    found = results(baseline={"cart": scores()}, joint_risk=joint)
    text = printed(show_results, found, reader="insurer")
    assert row(text, "cart") == [["cart", "0.900", "0.857", "to", "0.943", "90%", "0.900"]]
    assert [cells[1:3] for cells in row(text, "hospital")] == [["15%", "8%"], ["75%", "25%"]]
    assert row(text, "merged table")[0][2:5] == ["90%", "over", "the"]
    assert row(text, "merged, attacked")[0][2:4] == ["80%", "10%"]
    assert row(text, "joined table") == [["joined", "table", "60%", "40%", "10%"]]
    assert "insurer (you)" in text


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({}, "People and shares are counted"),
        ({"models": {"cart": model(variant=DENOISED)}}, "Shares are estimates"),
        ({"settings": {"class_weight": "balanced"}, "trees": EVEN}, "weigh every class equally"),
        ({}, "THEN 90% risk of yes (200 people)"),
        ({"settings": {"model_from": "spring"}}, "those of the study 'spring'"),
    ],
)
def test_rules_come_with_what_their_figures_mean(changes, words):
    found = results(**changes)
    assert words in printed(show_results, found)
    assert words in rules_text(found.report, rulebooks_of(found))


def test_each_note_is_one_whole_line_when_piped():
    notes = notes_for(results().report)
    lines = printed(show_results, results(notes=notes)).splitlines()
    assert [lines.count(f"Note: {note}") for note in notes] == [1, 1, 1]


def test_long_names_are_whole_when_piped_and_folded_on_a_terminal():
    found = results(parties={"§" * 64: party()})
    assert len(row(printed(show_results, found), "§" * 64)) == 2
    folded = printed(show_results, found, terminal=True)
    assert max(map(cell_len, folded.splitlines())) <= 60
    assert folded.count("§") == 64 * printed(show_results, found).count("§" * 64)


@pytest.mark.parametrize("terminal", [False, True])
def test_odd_names_stay_text(terminal):
    odd_preview = preview({ODD: Categories.of([ODD, None])}, sensitive=(ODD,))
    for show, subject in ((show_results, odd_results()), (show_preview, odd_preview)):
        text = printed(show, subject, terminal=terminal)
        assert "[red]y" in text
        assert ":smile:" in text
        assert not {"\x1b", "\u202e"} & set(text)


def test_a_terminal_that_knows_only_ascii_gets_escapes():
    assert r"Zo\xeb" in printed(show_results, results(label="Zoë"), encoding="ascii")


def test_a_declined_audit_gives_its_reason():
    found = results(audit=AuditMetrics(reason="insurer declined"), patterns=JointPatterns())
    text = printed(show_results, found)
    assert row(text, "joined table") == [["joined", "table", "n/a", "n/a", "n/a"]]
    assert text.count("insurer declined") == 1


def test_a_preview_lists_every_column_that_leaves():
    text = printed(show_preview, preview({f"col{i}": Categories.of("ab") for i in range(300)}))
    assert len({cells[0] for cells in row(text, "col")}) == 300
    assert "The risk is 15%: within its ceiling of 20%." in text
    assert "No column is marked sensitive" in text


def test_cells_can_be_kept_out_of_a_log():
    shown = preview({"town": Categories.of(["PLANTED"] * 9)})
    assert "PLANTED" in printed(show_preview, shown)
    assert "PLANTED" not in printed(show_preview, shown, with_cells=False)
