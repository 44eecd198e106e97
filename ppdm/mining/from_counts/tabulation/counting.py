"""Ask for a study's bands, then for all of its tables, and read each analysis off them."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from itertools import combinations
from typing import Any

from ppdm.common.basics.names import unqualified
from ppdm.common.model.asking import Asking, PublicFacts, count, cut
from ppdm.common.model.count_answers import NoisyTable, NoisyTables, Variable
from ppdm.common.model.queries import Band, Banding, Count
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
from ppdm.mining.from_counts.tabulation.variables import Variables, likely_width
from ppdm.secure.accounting import FURTHER_DELTA, rho_of

Groups = dict[str, tuple[int, ...]]
NAMING_DELTA = FURTHER_DELTA / 4
_HIGHER_SHARE = 0.25
_MAX_PARAMETERS, _MAX_HIGHER_TABLES, _MAX_TABLE_CELLS = 1_600, 100, 5_000
_COARSE = 4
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
    to_cut = planner.to_cut()
    each = rho * BANDING_WEIGHT / (sum(weights.values()) + BANDING_WEIGHT * len(to_cut))
    terms = {"rho": each, "delta": NAMING_DELTA / max(len(to_cut), 1), "is_shown": True}
    bandings = [
        Banding(party=unqualified(name)[0], column=unqualified(name)[1], bands=bands, **terms)
        for name, bands in to_cut.items()
    ]
    found = dict(zip(to_cut, (yield from cut(bandings)), strict=True))
    variables, rho = planner.built(found), rho - each * len(to_cut)

    widths = {key: likely_width(variable, found) for key, variable in variables.items()}
    higher = _higher_tables(planner.models(), variables, widths, facts.people, rho * _HIGHER_SHARE)
    unit = rho * (1 - _HIGHER_SHARE * bool(higher)) / sum(weights.values())
    wanted = [
        *(({k: _groups(variables[k]) for k in table}, w * unit) for table, w in weights.items()),
        *((groups, rho * _HIGHER_SHARE / len(higher)) for groups in higher),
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
    found = ratios(kept, config.odds_ratios, config.hazard_ratios, config.reference) | {
        "tables": cross_tables(tables, config, least),
        "description": description(tables, config.describe, planner.scales, least),
        "survival_curves": survival_curves(tables, config.survival_curves, planner.scales, least),
        "noisy_tables": kept if kept.variables else None,
    }
    found["warnings"] += margins.naming_warnings(tables, config.bands)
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
    people: int,
    rho: float,
) -> list[Groups]:
    """Pairs leave out how three covariates go together, which shows where noise is slight."""
    groups = {key: _groups(variable, _COARSE) for key, variable in variables.items()}
    coarse = {
        k: max(1, w - variables[k].named + groups[k][max(variables[k].named, 1) - 1] + 1)
        for k, w in widths.items()
    }

    def cells(table: Sequence[str]) -> int:
        return math.prod(coarse[key] for key in table)

    chosen: dict[tuple[str, ...], None] = {}
    for model in models:
        keys = [key for key in model if key != LABEL and coarse[key] > 1]
        room = _MAX_PARAMETERS - parameters_of_pairs([widths[key] for key in model])
        is_whole = len(keys) > 3 and cells(keys) <= min(room, 300)
        tables = [tuple(keys)] if is_whole else combinations(keys, 3)
        # Who is still at risk, by pairs of covariates, matters most to hazard ratios.
        for table in sorted(tables, key=lambda table: (TIME not in table, cells(table))):
            cost = math.prod(coarse[key] - 1 for key in table)
            noise = math.sqrt(2 * (len(chosen) + 1) / rho)
            is_small = math.prod(groups[key][-1] + 1 for key in table) <= _MAX_TABLE_CELLS
            is_legible = all(noise < _LEGIBLE * people / cells(t) for t in (*chosen, table))
            if is_small and is_legible and cost <= room and len(chosen) < _MAX_HIGHER_TABLES:
                chosen[tuple(sorted(table))], room = None, room - cost
    return [{key: groups[key] for key in table} for table in chosen]
