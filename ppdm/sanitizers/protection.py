"""From a party's table to its release: tune, measure the very table that leaves, or refuse."""

from __future__ import annotations

from collections.abc import Mapping

from numpy.random import Generator
from pydantic import JsonValue

from ppdm.common.basics import progress
from ppdm.common.basics.errors import InputError, PrivacyRefusal
from ppdm.common.basics.names import unknown
from ppdm.common.basics.threads import one_blas_thread
from ppdm.common.data.dataset import Dataset
from ppdm.common.data.disguise import Disguise
from ppdm.common.model.idle_limits import idle_limits
from ppdm.common.model.metrics import PartyMetrics
from ppdm.common.model.options import DEFAULT_MAX_RISK, Ceiling, Protection
from ppdm.common.model.release import Release
from ppdm.measures.anonymity.small_classes import least_crowd, refuse_small_classes
from ppdm.measures.disclosure.sensitive_columns import highest_disclosure, with_disclosure
from ppdm.measures.moments import summarise
from ppdm.measures.utility.loss import information_loss, unchanged_columns
from ppdm.sanitizers.base import Sanitizer
from ppdm.sanitizers.methods.none import NoProtection
from ppdm.sanitizers.registry import sanitizer_for
from ppdm.sanitizers.tuning.calibrator import Calibrator, is_on_levels
from ppdm.sanitizers.tuning.candidates import CandidateRelease, CandidateReleases, sanitize_once
from ppdm.sanitizers.tuning.disclosure_limit import (
    check_disclosure,
    limit_for,
    refuse_sensitive_label,
)
from ppdm.sanitizers.tuning.disclosure_search import lowered
from ppdm.sanitizers.tuning.minorities import with_rare_values_hidden
from ppdm.sanitizers.tuning.reuse import EarlierCells, reused

__all__ = ["ceiling_for", "protect", "sanitize_once"]

LARGEST_NUMBER = 1e100


@one_blas_thread
def protect(
    dataset: Dataset,
    protection: Protection,
    rng: Generator,
    *,
    disguised: bool = True,
    at_least: Mapping[str, JsonValue] | None = None,
    earlier: EarlierCells | None = None,
) -> Release:
    """The release that meets the party's limits, or a PrivacyRefusal that says what would.

    `at_least` holds settings such as those that a joint study planned. None is ever lowered, and
    they rise only if this table would break a limit. `earlier` are noisy cells to send again.
    """
    check_measurable(dataset)
    refuse_sensitive_label(dataset, protection)
    refuse_small_classes(dataset.label, least_crowd(protection.max_risk))
    sanitizer = _sanitizer(protection, at_least)
    if not dataset.features:  # A party that brings only the label has nothing to protect.
        return _release(CandidateReleases(dataset, rng).of(NoProtection()), protection)
    if earlier:
        return _release(reused(dataset, sanitizer, protection, earlier, rng), protection)
    tuned = sanitizer.needs_tuning or (at_least is not None and bool(sanitizer.main_setting))
    ceiling = protection.max_risk
    candidates = CandidateReleases(dataset, rng, None if disguised else Disguise(), ceiling)
    calibrator = Calibrator(candidates, protection.method, ceiling)
    progress.step("Sanitizing, and measuring the risk")
    if is_on_levels(sanitizer) and not protection.settings.get("strength") and ceiling:
        sanitizer = with_rare_values_hidden(dataset, sanitizer)
    candidate = calibrator.tuned(sanitizer) if tuned and ceiling else calibrator.as_given(sanitizer)
    # An experiment's settings run as they are, unless it asks for a limit.
    if (limit := limit_for(dataset, protection)) and (ceiling or protection.max_disclosure):
        candidate = lowered(calibrator, candidate, limit, may_raise=tuned)
    if protection.max_hiding_failure is not None:
        candidate = calibrator.hiding(candidate, protection.max_hiding_failure, may_raise=tuned)
    if candidate.changes_nothing and not sanitizer.may_change_nothing:
        raise PrivacyRefusal(
            f"With these settings {protection.method} would change nothing, so the table would "
            "leave as it is. Use a stronger setting or another method; the method 'none' "
            "releases a table unchanged on purpose."
        )
    progress.step("Measuring what the release keeps")
    return _release(candidate, protection)


def ceiling_for(method: str, settings: Mapping[str, object], asked: float | None) -> Ceiling:
    """The ceiling of an experiment: settings that are given run as they are, unless one is asked.

    A party's own release always has a ceiling, and does not come through here.
    """
    if asked is not None:
        return asked
    return DEFAULT_MAX_RISK if sanitizer_for(method, settings).needs_tuning else None


def check_raised_columns(dataset: Dataset, sanitizer: Sanitizer) -> None:
    """A misspelt name would leave its column with less protection than was asked for.

    Not for a study, where settings outlive a choice of columns or are shared among parties.
    """
    for name in sanitizer.raised_columns:
        if name in (dataset.label_name, dataset.id_name):
            raise InputError(f"{name!r} is the label or the ID, so no setting can add noise to it.")
        if name not in dataset.features and name not in dataset.all_columns:
            raise unknown("column", name, dataset.features)


def check_measurable(dataset: Dataset) -> None:
    if not dataset.rows:
        raise InputError("The table has no rows, so there is nothing to sanitize.")
    for name, column in dataset.features.numbers.items():
        summary = summarise(column.values)
        if max(-summary.lowest, summary.highest) > LARGEST_NUMBER:
            raise InputError(
                f"The column {name!r} holds a number beyond ±{LARGEST_NUMBER:g}, too large to "
                "measure. If it means missing, name it as such; otherwise rescale the column."
            )
        if 0 < summary.highest - summary.lowest < 1 / LARGEST_NUMBER:
            raise InputError(
                f"The numbers in {name!r} differ by less than {1 / LARGEST_NUMBER:g}, too little "
                "to measure. Rescale the column."
            )


def _sanitizer(protection: Protection, least: Mapping[str, JsonValue] | None) -> Sanitizer:
    """The party's own settings, raised to the least that it was given."""
    asked = sanitizer_for(protection.method, protection.settings)
    if least is None:
        return asked
    # One setting can imply another, as uniform noise implies the raw scale.
    given = asked.model_dump(exclude_unset=True)
    own = sanitizer_for(protection.method, {**least, **given})
    return own.at_least(sanitizer_for(protection.method, {**given, **least}))


def _release(candidate: CandidateRelease, protection: Protection) -> Release:
    dataset, disclosures = candidate.dataset, candidate.disclosures
    check_disclosure(candidate, protection)
    metrics = PartyMetrics(
        **candidate.patterns.model_dump(),
        method=protection.method,
        settings=candidate.sanitizer.public_settings(),
        forms_groups=candidate.sanitizer.forms_groups,
        max_risk=protection.max_risk,
        max_disclosure=limit_for(dataset, protection),
        risk=candidate.risk.replace(disclosure=highest_disclosure(disclosures)),
        information_loss=information_loss(dataset.features, candidate.undisguised),
        unchanged_columns=unchanged_columns(dataset.labelled(), dataset.labelled(candidate.table)),
    )
    for warning in idle_limits(metrics, protection.max_hiding_failure):
        progress.warn(warning)
    columns = with_disclosure(
        candidate.attack.column_risks(), disclosures, dataset, candidate.undisguised
    )
    return Release(
        candidate.table,
        candidate.disguise,
        metrics,
        columns,
        candidate.spread,
        candidate.noise,
        candidate.level_noise,
    )
