"""A release made of noisy cells that have left before, so that there is no second copy to average.

The cells cannot change. They are measured again, and either meet today's limits or are not used.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import TypeVar

from numpy.random import Generator

from ppdm.common.basics.errors import PrivacyRefusal
from ppdm.common.data.dataset import Dataset
from ppdm.common.data.group_statistics import GroupStatistics
from ppdm.common.data.table import Table
from ppdm.common.model.metrics import Risk
from ppdm.common.model.options import Protection
from ppdm.common.model.release import MAX_STRENGTH, Release
from ppdm.measures.disclosure.sensitive_columns import highest_disclosure
from ppdm.measures.linkage.subgroups import subgroups_of
from ppdm.sanitizers.base import Sanitizer
from ppdm.sanitizers.bound.population import Population
from ppdm.sanitizers.bound.stated_linkage import BoundedLinkage
from ppdm.sanitizers.methods.additive_noise import Noise
from ppdm.sanitizers.registry import sanitizer_for, settings_of
from ppdm.sanitizers.tuning.candidates import CandidateRelease, CandidateReleases
from ppdm.sanitizers.tuning.disclosure_limit import limit_for

Value = TypeVar("Value")

_PER_COLUMN = {"sensitive_strength", "column_strengths", "redraw_missing", "class_strengths"}
_RAISES = (1, 1.5, 2.5, 4)
"""The strengths tried for new columns, as multiples of the earlier one."""


class CannotReuse(PrivacyRefusal):
    """Its message ends the sentence "Those cells cannot be reused, as"."""


@dataclass(frozen=True, eq=False)
class EarlierCells:
    release: Release
    """Its table holds the rows of the dataset that is protected now, in the same order."""
    sensitive: tuple[str, ...]
    label_was_sensitive: bool
    has_everyone: bool
    has_same_label: bool = False


@dataclass(frozen=True, eq=False)
class _Reused(CandidateRelease):
    earlier_linkage: float = 0.0
    """Where columns were protected together, their groups or mix may show more than is measured."""

    @cached_property
    def risk(self) -> Risk:
        risk, floor = super().risk, self.earlier_linkage
        if (risk.linkage or 0.0) >= floor:
            return risk
        return risk.replace(linkage=floor, linkage_ci=None)


def reused(
    dataset: Dataset,
    asked: Sanitizer,
    protection: Protection,
    earlier: EarlierCells,
    rng: Generator,
) -> CandidateRelease:
    """Columns that the earlier release lacks get noise of their own."""
    kept = [name for name in dataset.features if name in earlier.release.table]
    _check_method(asked, protection, earlier)
    if not asked.independent_columns:
        _check_fit(dataset, earlier, kept)
    fault = None
    for sanitizer in _settings(dataset, asked, protection, earlier, kept):
        candidate = _assembled(dataset, sanitizer, earlier, kept, rng, protection.max_risk)
        if not (fault := _fault(candidate, protection)):
            return candidate
    raise CannotReuse(fault)


def _check_method(asked: Sanitizer, protection: Protection, earlier: EarlierCells) -> None:
    metrics, now = earlier.release.metrics, asked.public_settings()
    if metrics.method != protection.method:
        raise CannotReuse(f"they were made with --method {metrics.method}")
    then = settings_of(metrics)
    for name in sorted({*now, *then} - {asked.main_setting or "", *_PER_COLUMN}):
        if now.get(name) != then.get(name):
            raise CannotReuse(f"they were made with {name} = {then.get(name, 'not set')}")


def _check_fit(dataset: Dataset, earlier: EarlierCells, kept: list[str]) -> None:
    rotation = earlier.release.disguise.rotation
    is_mix_broken = rotation is not None and not set(rotation.columns) <= set(kept)
    if is_mix_broken or len(kept) < len(dataset.features) or not earlier.has_everyone:
        raise CannotReuse("this method protected other people or columns together")


def _settings(
    dataset: Dataset,
    asked: Sanitizer,
    protection: Protection,
    earlier: EarlierCells,
    kept: list[str],
) -> Iterator[Sanitizer]:
    """Settings that describe the kept cells as they are, and are at least those asked for."""
    settings = settings_of(earlier.release.metrics)
    if not isinstance(asked, Noise):
        before = settings.get(asked.main_setting or "")
        if not isinstance(before, int | float):
            yield asked
        elif (asked.main_value or 0) > before:
            raise CannotReuse(f"their {asked.main_setting} of {before:g} is too low")
        else:
            yield asked.at(before)
        return

    then = sanitizer_for(protection.method, settings)
    assert isinstance(then, Noise) and then.strength is not None
    marked = tuple(kept) if earlier.label_was_sensitive else earlier.sensitive
    had = then.strengths(Dataset(dataset.features.select(kept), sensitive=marked))
    wanted = asked.at(asked.strength or 0.0).strengths(dataset)
    redrawn = [name for name in then.redrawn_missing if name in had]
    for name in kept:
        if had[name] < wanted[name]:
            raise CannotReuse(f"{name!r} has a strength of {had[name]:g}, not {wanted[name]:g}")
    for name in asked.redrawn_missing:
        if name in had and name not in redrawn:
            raise CannotReuse(f"the missing cells of {name!r} were not redrawn")
        redrawn += [name] * (name not in redrawn)
    by_class = settings.get("class_strengths") if earlier.has_same_label else None
    for name, least in (dict(asked).get("class_strengths") or {}).items():
        if max(min(had.values()), (by_class or {}).get(name, 0)) < least:
            raise CannotReuse("a small class's rows have too little noise")
    new = [name for name in dataset.features if name not in had]
    for factor in _RAISES if new else (1,):
        raised = min(then.strength * factor, MAX_STRENGTH)
        each = had | {name: max(raised, wanted[name]) for name in new}
        least = min(each.values())
        yield asked.replace(
            strength=least,
            sensitive_strength=None,
            column_strengths={name: s for name, s in each.items() if s > least} or None,
            **({"redraw_missing": redrawn} if redrawn else {}),
            **({"class_strengths": by_class} if asked.can_redraw_missing else {}),
        )


def _assembled(
    dataset: Dataset,
    sanitizer: Sanitizer,
    earlier: EarlierCells,
    kept: list[str],
    rng: Generator,
    ceiling: float | None,
) -> CandidateRelease:
    old = earlier.release

    def of_kept(by_column: Mapping[str, Value]) -> dict[str, Value]:
        return {name: by_column[name] for name in kept if name in by_column}

    columns, noise, level_noise = of_kept(old.table), of_kept(old.noise), of_kept(old.level_noise)
    numbers, categories = of_kept(old.disguise.numbers), of_kept(old.disguise.categories)
    if new := [name for name in dataset.features if name not in columns]:
        part = dataset.with_features(dataset.features.select(new))
        drawn = CandidateReleases(part, rng).of(sanitizer)
        columns.update(drawn.table)
        noise, level_noise = {**noise, **drawn.noise}, {**level_noise, **drawn.level_noise}
        numbers, categories = (
            numbers | drawn.disguise.numbers,
            categories | drawn.disguise.categories,
        )
    disguise = old.disguise.replace(numbers=numbers, categories=categories)
    return _Reused(
        dataset=dataset,
        sanitizer=sanitizer,
        table=Table(columns, dataset.rows).select(dataset.features),
        disguise=disguise,
        spread=GroupStatistics(of_kept(old.spread.variances), of_kept(old.spread.shares)),
        noise=noise,
        level_noise=level_noise,
        groups=None,
        distinct_groups=None,
        # With fewer people, the levels are still those that the cells were drawn on.
        bounded_linkage=BoundedLinkage(
            Population(dataset, None if earlier.has_everyone else disguise), ceiling
        ),
        subgroups=subgroups_of(dataset, ceiling),
        approximate=False,
        earlier_linkage=0.0 if sanitizer.independent_columns else old.metrics.risk.linkage or 0.0,
    )


def _fault(candidate: CandidateRelease, protection: Protection) -> str:
    dataset, ceiling = candidate.dataset, protection.max_risk
    risk = max(candidate.upper_risk, candidate.risk.highest)
    if ceiling is not None and risk > ceiling:
        return f"their risk would be {risk:.3f}, over the ceiling of {ceiling:g}"
    limit, disclosure = limit_for(dataset, protection), highest_disclosure(candidate.disclosures)
    if limit is not None and (disclosure or 0.0) > limit:
        return f"their disclosure would be {disclosure:.3f}, over the limit of {limit:g}"
    most = protection.max_hiding_failure
    if most is not None and dataset.sensitive and (candidate.patterns.hiding_failure or 0) > most:
        return f"their hiding failure would be over the limit of {most:g}"
    return ""
