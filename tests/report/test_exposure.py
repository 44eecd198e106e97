import pytest

from ppdm.common.model.metrics import ColumnRisk, JointRisk, Risk
from ppdm.report.exposure import exposure_answer
from ppdm.report.preview_verdict import preview_verdict
from tests.report.samples import party, preview, report, words

LOW = JointRisk(bound=0.15)


@pytest.mark.parametrize(
    ("other", "tone", "expected"),
    [
        (party(0.2), "good", "Each release met its ceiling, and so does the merged table."),
        (party(0.21), "bad", "The risk at b is over its ceiling."),
        (party(0.15, max_risk=0.1), "bad", "The risk at b is over its ceiling."),
        (party(0.4, max_risk=0.5), "caution", "The risk at b is over the usual ceiling of 20%."),
        (party(0.9, max_risk=None), "bad", "The risk at b is over the usual ceiling of 20%."),
        (party(0.1, max_risk=None), "caution", "No ceiling was enforced at b."),
        (party(0.01, method="none"), "caution", "True values were released by b."),
        (party(risk=Risk(linkage=0.01, interval=0.3)), "bad", "The risk at b is over its ceiling."),
        (
            party(risk=Risk(linkage=None, interval=None)),
            "caution",
            "No risk could be measured at b.",
        ),
    ],
)
def test_one_release_is_enough_to_spoil_the_verdict(other, tone, expected):
    exposed = exposure_answer(report(parties={"a": party(), "b": other}, joint_risk=LOW), None)
    assert (exposed.tone, exposed.headline) == (tone, expected)


def test_a_missing_ceiling_is_named_once_whatever_the_headline():
    for risk in (0.1, 0.9):
        exposed = exposure_answer(report(parties={"a": party(risk, max_risk=None)}), None)
        assert words(exposed).count("No ceiling was enforced at a.") == 1


def test_a_high_merged_risk_is_not_passed_off_as_safe():
    exposed = exposure_answer(report(joint_risk=JointRisk(linkage=0.8, interval=0.1)), "insurer")
    assert exposed.tone == "caution"
    assert "picked out 80%" in words(exposed)
    assert "15% (hospital). Yours is 10%." in words(exposed)


@pytest.mark.parametrize(
    ("joint", "tone", "said"),
    [
        (None, "caution", "has no bound"),
        (JointRisk(linkage=0.01), "caution", "has no bound"),
        (JointRisk(bound=0.15), "caution", "at most 15%"),
        (JointRisk(bound=0.08), "good", "at most 8%"),
        (JointRisk(bound=0.08, max_risk=0.09), "good", "under the joint ceiling of 9%"),
        (JointRisk(bound=0.1, max_risk=0.09), "bad", "over the joint ceiling"),
        (JointRisk(bound=0.08, max_risk=0.09, linkage=0.3), "bad", "picked out 30%"),
        (JointRisk(bound=0.6, max_risk=0.9), "caution", "over the usual ceiling"),
    ],
)
def test_only_a_merged_bound_within_the_strictest_ceiling_is_green(joint, tone, said):
    parties = {"a": party(0.05), "b": party(0.05, max_risk=0.1)}
    exposed = exposure_answer(report(parties=parties, joint_risk=joint), None)
    assert exposed.tone == tone
    assert said in words(exposed)


@pytest.mark.parametrize(("limit", "tone"), [(None, "caution"), (0.8, "good"), (0.5, "bad")])
def test_a_preview_holds_hiding_failure_to_the_limit(limit, tone):
    shown = preview(metrics=party(sensitive_patterns=4), limit=limit, sensitive=("age",))
    assert preview_verdict(shown)[1].tone == tone


def test_a_preview_names_what_the_ceiling_does_not_bound():
    shown = preview(metrics=party(sensitive_patterns=0, hiding_failure=None), sensitive=("town",))
    age, town = shown.columns
    town = town.replace(risk=ColumnRisk(column="town", guessed_exactly=0.9))
    risk, _, _ = preview_verdict(shown.replace(columns=(age, town)))
    assert "90% of the cells of 'town'" in words(risk)


@pytest.mark.parametrize(
    ("disclosure", "limit", "tone"),
    [(0.4, 0.5, "good"), (0.6, 0.5, "bad"), (0.4, 0.3, "bad"), (0.7, 0.8, "caution")],
)
def test_no_verdict_reassures_while_disclosure_is_over_a_limit(disclosure, limit, tone):
    metrics = party(sensitive_patterns=4, hiding_failure=0.0, max_disclosure=limit)
    metrics = metrics.replace(risk=metrics.risk.replace(disclosure=disclosure))
    exposure, hiding, _ = preview_verdict(preview(metrics=metrics, sensitive=("town",)))
    exposed = exposure_answer(
        report(parties={"hospital": metrics, "insurer": party()}, joint_risk=LOW), None
    )
    assert exposure.tone == hiding.tone == exposed.tone == tone
    assert f"{disclosure:.0%}" in words(hiding) and f"{disclosure:.0%}" in words(exposed)
    assert ("within its ceiling" in words(exposure)) == (tone == "good")


def test_a_preview_does_not_call_an_unmeasured_release_safe():
    risk = preview_verdict(preview(metrics=party(risk=Risk(linkage=None, interval=None))))[0]
    assert risk.tone == "caution"
    assert "0%" not in words(risk)
