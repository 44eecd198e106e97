"""In plain words: how close a banded label's expected value comes."""

from ppdm.common.model.metrics import Report
from ppdm.report.formatting import decimal, number, shortened
from ppdm.report.verdict import Answer


def expected_value_answers(report: Report) -> list[Answer]:
    if not report.expected_values:
        return []
    ranked = sorted(report.expected_values.items(), key=lambda each: -(each[1].r2 or 0.0))
    best = ranked[0][1]
    headline = (
        f"With {ranked[0][0]} it is off by {number(best.mean_absolute_error)} on average. "
        f"Predicting the mean is off by {number(best.error_of_the_mean)}."
    )
    details = [
        f"{name}: R² {decimal(scores.r2, 2)}, mean absolute error "
        f"{number(scores.mean_absolute_error)}."
        for name, scores in ranked
    ]
    details.append("These are estimated from the test rows' counts by band.")
    question = f"How close is the expected {shortened(report.label, 40)}"
    return [Answer(question, "neutral", headline, tuple(details))]
