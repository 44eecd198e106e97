from ppdm.common.model.metrics import JointRisk
from ppdm.report.notes import all_notes, notes_for
from tests.report.samples import party, report


def said(**changes):
    return " ".join(notes_for(report(**changes)))


def test_every_report_warns_of_the_merge_and_of_what_the_ceiling_is_not():
    for parties in ({}, {"a": party()}, {"a": party(), "b": party()}):
        assert "merged table's risk is higher than any party's" in said(parties=parties)
        assert "not differential privacy" in said(parties=parties)


def test_the_rule_about_the_merge_yields_to_the_facts():
    assert "the two are the same" in said(parties={"a": party()})
    assert "no higher" in said(joint_risk=JointRisk(linkage=0.05, interval=None))
    assert "no higher" not in said(joint_risk=JointRisk(linkage=0.5, interval=None))


def test_figures_are_said_to_add_up_only_where_nothing_is_marked():
    marked = party(sensitive_patterns=0)
    assert "add up to 1" in said()
    assert "No column of b is marked" in said(parties={"a": marked, "b": party()})
    assert "add up to 1" not in said(parties={"a": marked})


def test_a_partys_k_is_not_the_federations():
    assert "do not survive the merge" in said(parties={"a": party(forms_groups=True)})
    assert "do not survive the merge" in said(parties={"of release 1": party(method="mondrian")})
    assert "do not survive the merge" not in said()


def test_notes_that_the_server_stored_are_not_repeated():
    ours = notes_for(report())
    assert all_notes(report(notes=(*ours, "More."))) == (*ours, "More.")
