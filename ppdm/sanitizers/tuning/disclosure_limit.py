"""Check each sensitive column's disclosure against its limit, and say why one is over it."""

from __future__ import annotations

from ppdm.common.basics import progress
from ppdm.common.basics.errors import PrivacyRefusal
from ppdm.common.data.dataset import Dataset
from ppdm.common.model.options import DEFAULT_MAX_DISCLOSURE, Protection
from ppdm.measures.disclosure.sensitive_columns import Disclosure
from ppdm.sanitizers.tuning.candidates import CandidateRelease


def limit_for(dataset: Dataset, protection: Protection) -> float | None:
    if protection.max_disclosure is None and dataset.protected:
        return DEFAULT_MAX_DISCLOSURE
    return protection.max_disclosure


def check_disclosure(candidate: CandidateRelease, protection: Protection) -> None:
    """A limit that was given refuses. The default one warns."""
    limit = protection.max_disclosure or DEFAULT_MAX_DISCLOSURE
    problems = [
        f"The disclosure of the sensitive column {name!r} is {each.highest:.3f}, over the limit of "
        f"{limit:g}. {_cause(each, candidate, protection, limit)}"
        for name, each in candidate.disclosures.items()
        if (each.highest or 0.0) > limit
    ]
    if problems and protection.max_disclosure is not None:
        raise PrivacyRefusal(f"{' '.join(problems)} Or raise --max-disclosure.")
    for problem in problems:
        progress.warn(f"{problem} Give --max-disclosure to enforce a limit.")


def _cause(
    found: Disclosure, candidate: CandidateRelease, protection: Protection, limit: float
) -> str:
    sanitizer, label = candidate.sanitizer, candidate.dataset.label_name
    if found.column == label:
        return "It is the label, which leaves as it is. Drop it, or choose another label."
    if (by_label := found.by_label.max()) > limit or not candidate.dataset.features:
        return (
            f"The label {label!r} alone gives it away ({by_label:.3f}), and leaves as it is, so no "
            "noise can hide it. Drop the label, or choose another."
        )
    value = found.by_value.argmax()
    tell = max(found.tells, key=lambda tell: found.tells[tell][value])
    part = f"The {'missing cells' if tell.missing else 'values'} of {tell.column!r} tell the most"
    if protection.max_risk is None and protection.max_disclosure is None:
        return f"{part}. Settings that are given run as they are, unless a limit is given too."
    if sanitizer.can_redraw_missing and sanitizer.main_value:
        return f"{part}, and more noise does not help. Drop that column."
    main = sanitizer.main_setting
    tune = f"leave {main} out to have it tuned, " if main in protection.settings else ""
    return (
        f"{part}, and with these settings {protection.method} cannot hide that. Drop that column, "
        f"{tune}or use controlled-noise with its default settings."
    )
