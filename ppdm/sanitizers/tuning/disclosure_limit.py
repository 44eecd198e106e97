"""Check each sensitive column's disclosure against its limit, and say why one is over it."""

from __future__ import annotations

from ppdm.common.basics import progress
from ppdm.common.basics.errors import PrivacyRefusal
from ppdm.common.data.dataset import Dataset
from ppdm.common.model.options import DEFAULT_MAX_DISCLOSURE, Protection
from ppdm.measures.disclosure.sensitive_columns import Disclosure
from ppdm.sanitizers.tuning.candidates import CandidateRelease

_PRIVATE_STUDY = 'A private study, with classifiers = ["scorecard"], sends no row and no label.'


def limit_for(dataset: Dataset, protection: Protection) -> float | None:
    if protection.max_disclosure is None and dataset.protected:
        return DEFAULT_MAX_DISCLOSURE
    return protection.max_disclosure


def refuse_sensitive_label(dataset: Dataset, protection: Protection) -> None:
    """Wherever rows leave. It needs no release, so a study can ask before anything is sent."""
    if dataset.label_name in dataset.sensitive and (limit_for(dataset, protection) or 1) < 1:
        _refuse(
            f"The label {dataset.label_name!r} is marked sensitive, and a label leaves as it is, "
            f"so its disclosure is 1. {_PRIVATE_STUDY} For one file, leave --label out, and the "
            "column gets noise like any other.",
            protection,
        )


def check_disclosure(candidate: CandidateRelease, protection: Protection) -> None:
    limit = protection.max_disclosure or DEFAULT_MAX_DISCLOSURE
    for name, each in candidate.disclosures.items():
        if (each.highest or 0.0) > limit and name != candidate.dataset.label_name:
            _refuse(
                f"The disclosure of the sensitive column {name!r} is {each.highest:.3f}, over the "
                f"limit of {limit:g}. {_cause(each, candidate, protection, limit)}",
                protection,
            )


def _refuse(problem: str, protection: Protection) -> None:
    if protection.max_risk or protection.max_disclosure:
        raise PrivacyRefusal(f"{problem} Or raise --max-disclosure.")
    progress.warn(f"{problem} An experiment's settings run as they are, unless a limit is given.")


def _cause(
    found: Disclosure, candidate: CandidateRelease, protection: Protection, limit: float
) -> str:
    sanitizer, label = candidate.sanitizer, candidate.dataset.label_name
    if (by_label := found.by_label.max()) > limit or not candidate.dataset.features:
        return (
            f"The label {label!r} alone gives it away ({by_label:.3f}), and leaves as it is, so no "
            f"noise can hide it. Choose another label. {_PRIVATE_STUDY}"
        )
    value = found.by_value.argmax()
    tell = max(found.tells, key=lambda tell: found.tells[tell][value])
    part = f"The {'missing cells' if tell.missing else 'values'} of {tell.column!r} tell the most"
    if sanitizer.can_redraw_missing and sanitizer.main_value and protection.max_risk:
        return f"{part}, and more noise does not help. Drop that column."
    main = sanitizer.main_setting
    tune = f"leave {main} out to have it tuned, " if main in protection.settings else ""
    return (
        f"{part}, and with these settings {protection.method} cannot hide that. Drop that column, "
        f"{tune}or use controlled-noise with its default settings."
    )
