"""A simulated study, and the figures that only someone who holds all the data can add."""

from __future__ import annotations

import os
from collections.abc import Container, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ppdm.api.federation import federation
from ppdm.api.model_file import Saved
from ppdm.api.outcomes import StudyOutcome
from ppdm.api.party_options import party_options
from ppdm.api.vertical_split import read_each
from ppdm.common.basics import progress
from ppdm.common.basics.errors import InputError
from ppdm.common.basics.locations import locate
from ppdm.common.basics.memory import return_freed_memory
from ppdm.common.basics.names import qualified, quoted
from ppdm.common.data.dataset import Dataset
from ppdm.common.data.no_record import with_no_record
from ppdm.common.data.split import split_rows
from ppdm.common.data.table import Categories, Positions, Table
from ppdm.common.model.metrics import JointRisk, Performance
from ppdm.common.model.options import PartyOptions
from ppdm.common.model.results import Results
from ppdm.common.model.study_config import StudyConfig
from ppdm.measures.disclosure.sensitive_columns import disclosures, highest_disclosure
from ppdm.measures.linkage.risk import Attack
from ppdm.measures.linkage.undisguising import undisguised_blindly
from ppdm.mining.forecasts import forecasts
from ppdm.mining.labels import check_label
from ppdm.mining.unsanitized import unsanitized_performance
from ppdm.report.folder import write_results
from ppdm.report.folder_owner import refuse_other_study
from ppdm.report.notes import notes_for
from ppdm.sanitizers.protection import ceiling_for
from ppdm.sanitizers.registry import sanitizer_for
from ppdm.server.store.merge import Merge, side_by_side

_STUDY_KEYS = set(StudyConfig.model_fields) - {"label", "parties"}


def simulate(
    parties: Mapping[str, pd.DataFrame | str | os.PathLike[str]],
    *,
    id: str | None = None,
    label: str,
    seed: int | None = None,
    baseline: bool = True,
    out: str | os.PathLike[str] | None = None,
    **options: Any,
) -> StudyOutcome:
    """Run a whole study in this process, over mutual TLS on loopback.

    `parties` gives each party's table or file. `options` are the study file's optional keys, the
    party and reader options with underscores (`max_risk=0.1`), and the method's own settings
    (`strength=0.5`). With `out`, the output folder is written too. The result has `to_dict()`,
    the scorecard and the trees as `models`, and the unlabelled people's `predictions`.
    """
    if not isinstance(parties, Mapping):
        raise InputError('Give each party\'s table by name, as in {"hospital": a, "insurer": b}.')
    if isinstance(options.get("classifiers"), str):
        options["classifiers"] = [options["classifiers"]]
    study = {key: options.pop(key) for key in _STUDY_KEYS & options.keys()}
    chosen = party_options({"id": id, **options}, "simulate")
    config = config_for(list(parties), str(label), study, chosen)
    if id is None and not config.match_on:
        raise InputError("Name the column of people's IDs with id=, or give match_on.")
    sanitizer_for(chosen.method, chosen.settings)
    sources = {p: t if isinstance(t, pd.DataFrame) else locate(t) for p, t in parties.items()}
    datasets = read_each(
        sources, config.label, chosen, config.match_on, numeric_label=bool(config.label_bands)
    )
    folder = None if out is None else Path(out)
    return StudyOutcome(*_simulated(datasets, config, chosen, seed, baseline, folder))


def config_for(
    seats: Sequence[str], label: str, keys: Mapping[str, Any], options: PartyOptions
) -> StudyConfig:
    """An experiment that leaves no setting to calibrate, or has no bound, is plain."""
    sanitizer = sanitizer_for(options.method, options.settings)
    is_plain = not (sanitizer.needs_tuning and sanitizer.states_likelihood)
    defaults = {"name": "simulation", **({"max_joint_risk": 1} if is_plain else {})}
    keys = {key: value for key, value in keys.items() if value is not None}
    sites = keys.get("sites") if isinstance(keys.get("sites"), Mapping) else {}
    party_of = {site: party for party, own in (sites or {}).items() for site in own}
    parties = list(dict.fromkeys(party_of.get(seat, seat) for seat in seats))
    config = StudyConfig.from_file(
        {**defaults, **keys, "label": label, "parties": parties}, "The study"
    )
    if absent := [seat for seat in config.seats if seat not in seats]:
        raise InputError(f"sites lists {quoted(absent)}. Give each site's table under its name.")
    return config


def run(
    datasets: Mapping[str, Dataset],
    config: StudyConfig,
    options: PartyOptions,
    *,
    seed: int | None,
    baseline: bool,
    out: Path | None,
) -> Results:
    return _simulated(datasets, config, options, seed, baseline, out)[0]


def _simulated(
    datasets: Mapping[str, Dataset],
    config: StudyConfig,
    options: PartyOptions,
    seed: int | None,
    baseline: bool,
    out: Path | None,
) -> tuple[Results, dict[str, Saved], pd.DataFrame | None]:
    """The results, the models in real units, and the label holder's predictions."""
    for dataset in datasets.values():
        if dataset.label_name is not None and dataset.label is not None:
            if config.label_bands is None:
                check_label(dataset.label_name, dataset.label)
            config = config.replace(label=dataset.label_name)
    people = min(
        sum(datasets[seat].rows for seat in config.sites.get(party, [party]))
        for party in config.required_parties
    )
    for warning in forecasts(config, people, sum(len(each.features) for each in datasets.values())):
        progress.warn(warning)
    if notice := config.unbounded_notice:
        progress.note(notice)
    if out is not None:
        refuse_other_study(out, config.name)
        out.mkdir(parents=True, exist_ok=True)

    asked = options.max_risk if "max_risk" in options.model_fields_set else None
    options = options.replace(
        max_risk=ceiling_for(options.method, options.settings, asked),
        # A simulation's parties consent to whatever it asks.
        max_joint_risk=1,
        max_epsilon=config.epsilon,
        max_total_epsilon=config.epsilon,
        min_leaf=1,
    )

    return_freed_memory()
    with federation(config, seed, out) as running:
        running.submit(datasets, options)
        if not config.row_classifiers:  # No row left, so there is nothing to attack or to compare.
            stored = running.results()
            results = running.with_own_scores(stored.view_for(None))
            return (
                _written(results, out),
                running.in_real_units(stored),
                running.predictions(results),
            )
        # The attack runs while the aggregator mines and audits, which leaves a core idle.
        merge, pooled = Merge(running.study), _Pooled(datasets, running.matched())
        label, everyone = merge.label(), np.arange(running.study.matched_rows)
        released = merge.features(everyone)
        attacked = Attack(pooled.rows(everyone, released), released, label).risk
        attacked = attacked.replace(disclosure=_merged_disclosure(pooled, released, label))
        stored = running.results()
        results = running.with_own_scores(stored.view_for(None))
        models = running.in_real_units(stored)
        predictions = running.predictions(results)
        # Whoever reads this report has the pooled table, so its counts need no noise.
        exact = results.report.models | stored.exact_models
        results = results.replace(report=results.report.replace(models=exact))
        expected = running.expected_values(results.report)
    scores = _baseline(pooled, label, config) if baseline else None
    joint_risk = (results.report.joint_risk or JointRisk()).replace(
        **attacked.model_dump(exclude_none=True)
    )
    report = results.report.replace(
        joint_risk=joint_risk, baseline=scores, expected_values=expected
    )
    results = results.replace(report=report.replace(notes=notes_for(report)))
    return _written(results, out), models, predictions


def _written(results: Results, out: Path | None) -> Results:
    if out is not None:
        write_results(out, results)
    return results


@dataclass(frozen=True)
class _Pooled:
    """The joined original, which no deployment has."""

    datasets: Mapping[str, Dataset]
    matched: Mapping[str, Positions]

    def rows(self, rows: Positions, only: Container[str] | None = None) -> Table:
        tables = {}
        for party, own in self.datasets.items():
            names = (c for c in own.features if only is None or qualified(party, c) in only)
            take = own.features.select(names).take
            tables[party] = with_no_record(take, self.matched[party][rows], own.rows)
        return Table(side_by_side(tables), len(rows))


def _merged_disclosure(pooled: _Pooled, released: Table, label: Categories) -> float | None:
    """One party's column can give another's away, which neither of them can see."""
    marked = tuple(
        qualified(party, name)
        for party, own in pooled.datasets.items()
        for name in own.sensitive
        if name in own.features
    )
    if not marked:
        return None
    original = pooled.rows(np.arange(released.rows), {*released, *marked})
    merged = Dataset(original, "label", label, marked).releasing_only(released)
    return highest_disclosure(disclosures(merged, undisguised_blindly(merged.features, released)))


def _baseline(pooled: _Pooled, label: Categories, config: StudyConfig) -> dict[str, Performance]:
    progress.step("Mining the unsanitized join, for comparison")
    training, testing, _ = split_rows(label, config.test_share)
    holders = [party for party, own in pooled.datasets.items() if own.label is not None]
    names = config.predictors_among(pooled.rows(training[:1]), holders)
    return unsanitized_performance(
        lambda rows: pooled.rows(rows, names), label, training, testing, config.mining
    )
