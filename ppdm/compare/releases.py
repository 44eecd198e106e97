"""Release the whole sample once, as each party would, and measure what that keeps and exposes."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Any

import numpy as np

from ppdm.common.data.dataset import Dataset
from ppdm.common.data.table import Numbers, Table
from ppdm.common.model.metrics import PartyMetrics, PatternMetrics
from ppdm.common.model.options import Protection
from ppdm.common.model.release import Release
from ppdm.compare.datasets import PartitionedSample
from ppdm.compare.experiments import Experiment, TableMetrics
from ppdm.measures.anonymity.classes import equivalence_classes
from ppdm.measures.anonymity.metrics import measure_anonymity
from ppdm.measures.anonymity.small_classes import with_small_classes_pooled
from ppdm.measures.linkage.bound import linkage_bound
from ppdm.measures.linkage.herranz import disclosure_risk
from ppdm.measures.linkage.risk import Attack
from ppdm.measures.utility.patterns import pattern_metrics
from ppdm.sanitizers.base import Sanitizer
from ppdm.sanitizers.bound.likelihood import information_densities
from ppdm.sanitizers.bound.population import Population
from ppdm.sanitizers.protection import protect, sanitize_once
from ppdm.sanitizers.registry import sanitizer_for

_MEASURED, _DRAWN_AGAIN, _BOUNDED = 1, 2, 4
_DRAWS = 4000


@dataclass(frozen=True)
class Settled:
    sanitizers: list[Sanitizer]
    """Each party's, with its main setting given or tuned."""
    table: TableMetrics
    parties: dict[str, PartyMetrics]


def settle(sample: PartitionedSample, cell: Experiment, settings: dict[str, Any]) -> Settled:
    """`settings` are the variant's, with paths that hold on this machine."""
    variant, measures, parties = cell.variant, cell.plan.measures, sample.parties()
    releases = []
    if variant.is_tuned or "risk" in measures:
        ceiling = cell.plan.max_risk if variant.is_tuned else None
        protection = Protection(method=variant.method, settings=settings, max_risk=ceiling)
        releases = [
            protect(with_small_classes_pooled(own, ceiling), protection, cell.rng(_MEASURED, i))
            for i, own in enumerate(parties)
        ]
    chosen = [{**settings, **release.metrics.settings} for release in releases]
    sanitizers = [sanitizer_for(variant.method, own) for own in chosen or [settings] * len(parties)]

    metrics = _release_metrics(sample, releases) if releases else {}
    if releases:
        metrics["joint_linkage"] = _merged_linkage(sample, releases, sanitizers, cell)
    if variant.main_setting:
        metrics["setting"] = fmean(sanitizer.main_value or 0 for sanitizer in sanitizers)
    if "disclosure" in measures or "groups" in measures:
        metrics |= _papers_metrics(parties, sanitizers, cell)
    by_party = {name: own.metrics for name, own in zip(sample.shares, releases, strict=False)}
    return Settled(sanitizers, TableMetrics(**metrics), by_party)


def joined(tables: Iterable[Table]) -> Table:
    return Table({name: column for table in tables for name, column in table.items()})


def _release_metrics(sample: PartitionedSample, releases: Sequence[Release]) -> dict[str, Any]:
    parties, data = [release.metrics for release in releases], sample.data
    patterns: PatternMetrics = parties[0]
    if len(parties) > 1:
        undisguised = joined(release.disguise.invert(release.table) for release in releases)
        patterns = pattern_metrics(data.labelled(), data.labelled(undisguised), data.sensitive)
    return {
        "risk": max(party.risk.highest for party in parties),
        "linkage": max(_known(party.risk.linkage for party in parties), default=None),
        "interval": max(_known(party.risk.interval for party in parties), default=None),
        "information_loss": _mean(party.information_loss for party in parties),
        "unchanged_columns": _mean(party.unchanged_columns for party in parties),
        "hiding_failure": patterns.hiding_failure,
        "misses_cost": patterns.misses_cost,
        "artifactual_patterns": patterns.artifactual_patterns,
    }


def _merged_linkage(
    sample: PartitionedSample,
    releases: Sequence[Release],
    sanitizers: Sequence[Sanitizer],
    cell: Experiment,
) -> float | None:
    """The bound that a study would report, or else an attack on the merged table."""
    data = sample.data
    if len(releases) == 1:
        return releases[0].metrics.risk.linkage
    if not all(sanitizer.states_likelihood for sanitizer in sanitizers):
        undisguised = joined(release.disguise.invert(release.table) for release in releases)
        return Attack(data.features, undisguised, data.label).risk.linkage
    people = cell.rng(_BOUNDED).integers(data.rows, size=_DRAWS)
    densities = [
        information_densities(
            Population(own), sanitizer, people, cell.rng(_BOUNDED, i), counts_label=i == 0
        )
        for i, (own, sanitizer) in enumerate(zip(sample.parties(), sanitizers, strict=True))
    ]
    return linkage_bound(np.sum(densities, axis=0), data.rows)


def _papers_metrics(
    parties: Sequence[Dataset], sanitizers: Sequence[Sanitizer], cell: Experiment
) -> dict[str, Any]:
    """Herranz's disclosure risk and Ilavarasi's group figures, which a study does not measure."""
    undisguised, groups = [], {}
    for place, (own, sanitizer) in enumerate(zip(parties, sanitizers, strict=True)):
        perturbed, disguise = sanitize_once(own, sanitizer, cell.rng(_DRAWN_AGAIN, place))
        undisguised.append(disguise.invert(disguise.apply(perturbed.table)))
        group = (
            equivalence_classes(undisguised[-1]) if perturbed.groups is None else perturbed.groups
        )
        groups[str(place)] = Numbers(group.astype(np.float64))
    metrics: dict[str, Any] = {}
    if "disclosure" in cell.plan.measures:
        original = joined(own.features for own in parties)
        metrics["disclosure_risk"] = disclosure_risk(original, joined(undisguised))
    if "groups" in cell.plan.measures:
        # After the merge, people are together only if every party put them together.
        anonymity = measure_anonymity(equivalence_classes(Table(groups)))
        metrics["smallest_group"] = anonymity.k
        metrics["average_group_size"] = anonymity.average_group_size
        metrics["discernibility"] = anonymity.discernibility
    return metrics


def _known(values: Iterable[float | None]) -> list[float]:
    return [value for value in values if value is not None]


def _mean(values: Iterable[float | None]) -> float | None:
    known = _known(values)
    return fmean(known) if known else None
