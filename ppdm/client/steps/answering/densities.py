"""A party's information densities: for each noise that it may add, or for the one that it did."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import accumulate

import numpy as np
from numpy.random import Generator, default_rng

from ppdm.client.store.record import Calibrated
from ppdm.client.store.workspace import Workspace
from ppdm.common.basics.names import find_column
from ppdm.common.data.table import Floats, Positions
from ppdm.common.model.row_queries import Calibration, MergedBound
from ppdm.common.protocol.release_file import ReleaseFile
from ppdm.sanitizers.bound.likelihood import information_densities
from ppdm.sanitizers.bound.population import Population
from ppdm.sanitizers.methods.none import NoProtection
from ppdm.sanitizers.protection import check_measurable
from ppdm.sanitizers.registry import sanitizer_for, settings_of
from ppdm.sanitizers.tuning.coverage import as_shown
from ppdm.sanitizers.tuning.ladder import check_bounded, nested_densities
from ppdm.secure.densities import drawn_people
from ppdm.secure.round_plan import RoundPlan


def densities_for(
    query: Calibration | MergedBound, workspace: Workspace, party: str, plan: RoundPlan
) -> list[tuple[Floats, Positions]]:
    """For each sum, the draws' densities and classes."""
    # The same at a retry, hidden from the aggregator, and apart from the release's own noise.
    rng = default_rng(int.from_bytes(workspace.record.key.subkey(f"{plan.name} draws {party}")))
    counts_label = party == plan.round.label_holder  # It counts once, at its first holder.
    people, label = drawn_people(plan.people, query.draws), workspace.copy.label()
    classes = np.zeros(len(people), np.intp)
    if counts_label and label is not None:
        classes += label.take(workspace.copy.rows("matched")).compact().codes[people] + 1
    if isinstance(query, Calibration):
        sums = list(_of_ladder(query, workspace, party, people, rng, counts_label=counts_label))
    else:
        sums = [_of_release(workspace, people, rng, counts_label=counts_label)]
    return [(densities, classes) for densities in sums]


def _of_ladder(
    query: Calibration,
    workspace: Workspace,
    party: str,
    people: Positions,
    rng: Generator,
    *,
    counts_label: bool,
) -> Iterator[Floats]:
    options, rows = workspace.record.options, workspace.copy.rows("matched")
    check_bounded(options.method, options.settings)
    sanitizer, stored = (
        sanitizer_for(options.method, options.settings),
        workspace.record.table.all_columns,
    )
    own = [find_column(c.column, stored) if c.party == party else None for c in query.columns]
    dataset = workspace.copy.offered(rows, filter(None, own))
    # A column that the party no longer offers adds nothing, and cannot leave later.
    counted = list(accumulate((name in dataset.features for name in own), initial=0))
    dataset = dataset.releasing_only(name for name in own if name and name in dataset.features)
    check_measurable(dataset)
    population, ceiling = Population(dataset), workspace.record.config.max_joint_risk
    for strength in query.strengths:
        yield from nested_densities(
            population,
            [counted[size] for size in query.sizes],
            sanitizer,
            strength,
            people,
            rng,
            counts_label=counts_label,
            ceiling=ceiling,
        )
    kinds = {name: column.kind for name, column in dataset.features.items()}
    calibrated = Calibrated(
        method=options.method, settings=options.settings, kinds=kinds, sensitive=dataset.protected
    )
    workspace.update(calibrated=calibrated)


def _of_release(
    workspace: Workspace, people: Positions, rng: Generator, *, counts_label: bool
) -> Floats:
    """For fresh draws of the columns that left, with the settings that they left with."""
    record, rows = workspace.record, workspace.copy.rows("matched")
    sent = record.release
    assert sent is not None
    settings = record.options.settings | settings_of(sent.metrics) if sent.kinds else {}
    sanitizer = sanitizer_for(sent.metrics.method, settings)
    dataset = workspace.copy.offered(rows, sent.kinds).releasing_only(sent.kinds)
    if sent.reused_from and sanitizer.draws_nothing:
        release = ReleaseFile(workspace.release_file)
        dataset, sanitizer = as_shown(dataset, release.features(), release.spread()), NoProtection()
    ceiling = record.config.max_joint_risk if record.config.kind == "joint" else None
    densities: Floats = information_densities(
        Population(dataset),
        sanitizer,
        people,
        rng,
        counts_label=counts_label,
        ceiling=ceiling,
    )[0]
    return densities
