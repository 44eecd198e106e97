"""Who was lost in the matching, in words."""

from ppdm.common.basics.text import counted
from ppdm.common.model.metrics import Report
from ppdm.common.model.results import OutcomeRates
from ppdm.report.formatting import percent, shortened


def matched_shares(report: Report) -> dict[str, float]:
    """Of each party that has a head count, the share that is in the study."""
    return {
        name: min(report.rows.matched / party.people, 1.0)
        for name, party in report.parties.items()
        if party.people
    }


def rates_sentence(rates: OutcomeRates) -> str:
    return (
        f"'{shortened(rates.outcome, 40)}' is {percent(rates.matched)} of your matched people, and "
        f"{percent(rates.unmatched)} of your "
        f"{counted(rates.unmatched_people, 'unmatched person', 'unmatched people')}."
    )


def bias_warning(rates: OutcomeRates) -> str:
    return (
        f"The people lost in the matching differ. {rates_sentence(rates)} The study's rates and "
        "rules may not hold for people whom another party lacks."
    )
