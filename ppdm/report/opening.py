"""The answers that a study's page and its terminal summary open with, in order."""

from ppdm.common.model.results import Results
from ppdm.report.at_risk import risk_answers
from ppdm.report.count_verdict import count_answers
from ppdm.report.expected_values import expected_value_answers
from ppdm.report.verdict import Answer, verdict_of
from ppdm.report.worth import worth_answer


def opening_answers(results: Results, reader: str | None) -> list[Answer]:
    """What a board asks comes first. What an analyst asks follows, where there is no room."""
    from_counts = count_answers(results.report)
    if results.report.is_counts_only:
        return from_counts
    *on_the_model, exposed = verdict_of(results.report, reader)
    worth, at_risk = worth_answer(results), risk_answers(results)
    first = [*([worth] if worth else []), *expected_value_answers(results.report)]
    if not at_risk and results.report.expected_values:
        learned, *rest = on_the_model
        return [*first, learned, exposed, *rest, *from_counts]
    if not at_risk:
        return [*first, *on_the_model, exposed, *from_counts]
    return [*first, *at_risk, exposed, *on_the_model, *from_counts]
