"""A limit with nothing to act on passes, and must not be taken for protection."""

from ppdm.common.model.metrics import PartyMetrics

_UNMARKED = "no column is marked sensitive. Name one with --sensitive."
_NO_PATTERN = (
    "no pattern touches a sensitive column. A value that under 5% of people hold is in no pattern: "
    "--max-disclosure is the limit for it."
)
_NO_VALUE = "no sensitive column has a value that sets people apart."


def idle_limits(metrics: PartyMetrics, max_hiding_failure: float | None) -> list[str]:
    """A sentence for each such limit."""
    if metrics.unchanged_columns is None:  # No column leaves, so none needs a limit.
        return []
    is_marked = metrics.sensitive_patterns is not None or metrics.risk.disclosure is not None
    causes = {}
    if max_hiding_failure is not None and not metrics.sensitive_patterns:
        causes["--max-hiding-failure"] = _NO_PATTERN if is_marked else _UNMARKED
    if metrics.max_disclosure is not None and metrics.risk.disclosure is None:
        causes["--max-disclosure"] = _NO_VALUE if is_marked else _UNMARKED
    return [f"{flag} has nothing to act on: {cause}" for flag, cause in causes.items()]
