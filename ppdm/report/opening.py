"""The answers that a study's page and its terminal summary open with, in order."""

from ppdm.common.model.results import Results
from ppdm.report.at_risk import risk_answers
from ppdm.report.count_verdict import count_answers
from ppdm.report.expected_values import expected_value_answers
from ppdm.report.exposure import exposure_answer
from ppdm.report.verdict import Answer, verdict_of


def opening_answers(results: Results, reader: str | None) -> list[Answer]:
    """Only the verdict passes judgement on the models. The others describe them."""
    report, answers = results.report, []
    if report.models or not report.is_counts_only:
        answers += [verdict_of(results, reader), *expected_value_answers(report)]
        answers += risk_answers(results)
    if not report.is_counts_only:
        answers.append(exposure_answer(report, reader))
    return answers + count_answers(report)
