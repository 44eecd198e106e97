"""Hold each sensitive column's disclosure to its limit, or say why that cannot be done."""

from __future__ import annotations

from collections.abc import Mapping

from ppdm.common.basics import progress
from ppdm.common.basics.errors import PrivacyRefusal
from ppdm.common.data.dataset import Dataset
from ppdm.common.model.options import DEFAULT_MAX_DISCLOSURE, Protection
from ppdm.measures.disclosure import Disclosure


def limit_for(dataset: Dataset, protection: Protection) -> float | None:
    if protection.max_disclosure is None and dataset.sensitive:
        return DEFAULT_MAX_DISCLOSURE
    return protection.max_disclosure


def check_disclosure(
    found: Mapping[str, Disclosure], dataset: Dataset, protection: Protection
) -> None:
    """A limit that was given refuses. The default one warns."""
    limit = protection.max_disclosure or DEFAULT_MAX_DISCLOSURE
    problems = [
        f"The disclosure of the sensitive column {name!r} is {each.highest:.3f}, over the limit of "
        f"{limit:g}. {_cause(each, dataset, protection.method, limit)}"
        for name, each in found.items()
        if (each.highest or 0.0) > limit
    ]
    if problems and protection.max_disclosure is not None:
        raise PrivacyRefusal(f"{' '.join(problems)} Or raise --max-disclosure.")
    for problem in problems:
        progress.warn(f"{problem} With --max-disclosure, such a release is refused.")


def _cause(found: Disclosure, dataset: Dataset, method: str, limit: float) -> str:
    if found.column == dataset.label_name:
        return "It is the label, which leaves as it is. Drop it, or choose another label."
    if (by_label := found.by_label.max()) > limit:
        return (
            f"The label {dataset.label_name!r} alone gives it away ({by_label:.3f}), and leaves as "
            "it is, so no noise can hide it. Drop the label, or choose another."
        )
    return f"With these settings {method} cannot hide it. Use controlled-noise, tuned."
