"""Ask for a study's bands, then for all of its tables, and read each analysis off them."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from itertools import combinations
from typing import Any

from ppdm.common.basics.names import qualified, quoted
from ppdm.common.model.asking import Asking, PublicFacts, count
from ppdm.common.model.count_answers import NoisyTable, NoisyTables, Variable
from ppdm.common.model.queries import Band, Count
from ppdm.common.model.study_config import StudyConfig
from ppdm.mining.from_counts.event import chosen_event
from ppdm.mining.from_counts.tabulation import margins
from ppdm.mining.from_counts.tabulation.curves import survival_curves
from ppdm.mining.from_counts.tabulation.descriptive import cross_tables, description
from ppdm.mining.from_counts.tabulation.log_linear import parameters_of_pairs
from ppdm.mining.from_counts.tabulation.plan import (
    BANDING_WEIGHT,
    LABEL,
    TIME,
    weighted_tables,
)
from ppdm.mining.from_counts.tabulation.ratios import ratios
from ppdm.mining.from_counts.tabulation.variables import Variables
from ppdm.secure.accounting import rho_of

Groups = dict[str, tuple[int, ...]]
_HIGHER_SHARE, _SHARED_BY = 0.25, 10
"""Tables of three or more columns split this share, as if there were at least so many."""
_MAX_HIGHER_TABLES, _MAX_TABLE_CELLS = 100, 5_000
_ATTEMPTS = ((12, 900), (8, 900), (6, 900), (4, 1_600), (2, 500))
"""The rows that a finely cut number gets in such tables, and the parameters that a fit may have."""
_LEGIBLE = 0.1
"""A table of three or more columns is worth its cost if its noise is under this share of a cell."""


def is_asked(config: StudyConfig) -> bool:
    return bool(config.counted_columns)


def analyse(facts: PublicFacts, rho: float) -> Asking[dict[str, Any]]:
    config, rho = facts.config, rho * (1 - 1e-12)  # Its parts must not add up to a hair more.
    numbers = [name for name, kind in facts.columns.items() if kind != "category"]
    weights = weighted_tables(config, numbers)
    keys = sorted({key for table in weights for key in table} | {LABEL})
    planner = Variables(facts, keys, noise=math.sqrt(2 * sum(weights.values()) / rho))
    cost = BANDING_WEIGHT / (sum(weights.values()) + BANDING_WEIGHT * len(planner.to_cut))
    rho -= yield from planner.cut(rho * cost)
    variables = planner.built()
    widths = {key: planner.likely_width(variable) for key, variable in variables.items()}
    legible = _LEGIBLE * facts.people * math.sqrt(rho * _HIGHER_SHARE / 2)
    higher = _higher_tables(planner.models(), variables, widths, legible)
    each = rho * _HIGHER_SHARE / max(len(higher), _SHARED_BY)
    unit = (rho - each * len(higher)) / sum(weights.values())
    wanted = [
        *(({k: _groups(variables[k]) for k in table}, w * unit) for table, w in weights.items()),
        *((groups, each) for groups in higher),
    ]
    counts = yield from count([_count(variables, *table) for table in wanted])
    tables = NoisyTables(
        variables=variables,
        tables=[
            NoisyTable(groups=groups, cells=own.cells.ravel().tolist(), variance=own.variance)
            for (groups, _), own in zip(wanted, counts, strict=True)
        ],
        people=None if config.cohort else facts.people,
        event=0,
        min_people=config.min_band,
        rho=rho_of(config.epsilon),
    )
    return _read(facts, planner, margins.without_empty_levels(tables))


def _read(facts: PublicFacts, planner: Variables, tables: NoisyTables) -> dict[str, Any]:
    config, label = facts.config, facts.label
    if not label.sizes:
        label = label.replace(sizes=[*margins.totals(tables, LABEL)[0], 0, 0])
    tables = tables.replace(event=chosen_event(config, label))
    least = config.min_cell(facts.people)
    kept = margins.over(tables, {key for model in planner.models() for key in model})
    found: dict[str, Any] = ratios(
        kept, config.odds_ratios, config.hazard_ratios, config.reference
    ) | {
        "tables": cross_tables(tables, config, least),
        "description": description(tables, config.describe, planner.scales, least),
        "survival_curves": survival_curves(tables, config.survival_curves, planner.scales, least),
        "noisy_tables": kept if kept.variables else None,
    }
    found["warnings"] += margins.naming_warnings(tables, config.bands)
    drawn = {qualified(each.party, each.column) for each in found["survival_curves"]}
    if undrawn := [name for name in config.survival_curves if name not in drawn]:
        found["warnings"].append(
            f"There is no survival curve by {quoted(undrawn)}, as too few people are followed up "
            "to show through the noise."
        )
    people, variance = margins.pooled(tables, [])
    if config.cohort and people < least + 3 * math.sqrt(variance):
        found["warnings"] = [
            "The cohort is empty, or too small to show through the noise, so no figure here means "
            "anything. Check the values in [cohort] against the parties' units and spellings."
        ]
    return {key: value for key, value in found.items() if value}


def _count(variables: Mapping[str, Variable], groups: Groups, rho: float) -> Count:
    digits = []
    for key, codes in groups.items():
        bands, code_of = variables[key].bands, dict(zip(variables[key].levels, codes, strict=True))
        digits.append(Band.of(bands, [code_of.get(band) for band in range(bands.width)]))
    return Count(digits=digits, rho=rho)


def _groups(variable: Variable, most: int | None = None) -> tuple[int, ...]:
    """Each level's row. With `most`, a finely cut number's named bands share so many."""
    named = variable.named
    rows = min(named, most) if most and variable.centres else named
    rest = range(rows, rows + len(variable.levels) - named)
    return (*(level * rows // named for level in range(named)), *rest)


def _higher_tables(
    models: Sequence[Sequence[str]],
    variables: Mapping[str, Variable],
    widths: Mapping[str, int],
    legible: float,
) -> list[Groups]:
    """Pairs leave out how three covariates go together, which shows where noise is slight.

    A table with all of their budget could have `legible` cells.
    """
    best: list[Groups] = []
    for rows, parameters in _ATTEMPTS:
        groups = {key: _groups(variable, rows) for key, variable in variables.items()}
        coarse = {key: groups[key][width - 1] + 1 for key, width in widths.items()}
        chosen: dict[tuple[str, ...], int] = {}
        for model in models:
            keys = sorted(key for key in model if key != LABEL and coarse[key] > 1)
            room = parameters - parameters_of_pairs([widths[key] for key in model])
            whole = math.prod(coarse[key] for key in keys)
            counted = math.prod(groups[key][-1] + 1 for key in keys)
            is_whole = whole <= min(room, legible / _SHARED_BY**0.5) and counted <= _MAX_TABLE_CELLS
            size = max(3, len(keys) * is_whole)
            cells = {t: math.prod(coarse[key] for key in t) for t in combinations(keys, size)}
            # Who is still at risk, by pairs of covariates, matters most to hazard ratios.
            for table in sorted(cells, key=lambda table: (TIME not in table, cells[table])):
                room -= math.prod(coarse[key] - 1 for key in table)
                more = chosen | {table: cells[table]}
                is_legible = max(more.values()) * math.sqrt(max(len(more), _SHARED_BY)) <= legible
                is_small = math.prod(groups[key][-1] + 1 for key in table) <= _MAX_TABLE_CELLS
                if is_small and is_legible and room >= 0 and len(more) <= _MAX_HIGHER_TABLES:
                    chosen = more
        covered = sum(math.comb(len(table), 3) for table in chosen)
        if covered > sum(math.comb(len(table), 3) for table in best):
            best = [{key: groups[key] for key in table} for table in chosen]
    return best
