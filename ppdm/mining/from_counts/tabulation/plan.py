"""Which tables a study file calls for, and what each is worth. No count enters this."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from itertools import combinations

from ppdm.common.basics.names import folded, unqualified
from ppdm.common.model.study_config import StudyConfig
from ppdm.secure.accounting import epsilon_of, rho_of

LABEL, TIME, CURVE_TIME = "label", "time", "time of curves"
LINEAR, FINE = "linear ", "fine "
"""A variable's key is one of the three above, or a column's name after none or one of these two."""

BANDING_WEIGHT = 0.6
# Weights in proportion to how far a table's noise moves a ratio make the ratios' variance least.
_PAIR_WEIGHT, _TIME_WEIGHT = 0.3, 0.6
_USUAL_CELLS, _DROWNING = 8, 0.2
"""A table of four bands by two classes drowns if its noise is this share of its mean cell."""
_LARGE_STUDY = 100_000


def key_of(config: StudyConfig, name: str) -> str:
    return LABEL if folded(unqualified(name)[1]) == folded(config.label) else name


def covariate_keys(config: StudyConfig, names: Sequence[str]) -> list[str]:
    return [LINEAR * (name in config.linear) + name for name in names]


def weighted_tables(config: StudyConfig, numbers: Sequence[str]) -> dict[tuple[str, ...], float]:
    """By their variables' keys. A table that two analyses need is counted once."""
    weights: dict[tuple[str, ...], float] = {}
    for keys, weight in _wanted(config, numbers):
        table = tuple(sorted(set(keys)))
        weights[table] = max(weight, weights.get(table, 0))
    return weights


def _wanted(config: StudyConfig, numbers: Sequence[str]) -> Iterator[tuple[list[str], float]]:
    for pair in config.tables:
        yield [key_of(config, name) for name in pair], 1
    for name in config.describe:
        yield [LABEL, name], 0.5
        if name in numbers:
            yield [LABEL, FINE + name], 0.3
    for name in config.survival_curves:
        yield [CURVE_TIME, LABEL, name], 1.5
    for names in (config.odds_ratios, config.hazard_ratios):
        keys = covariate_keys(config, names)
        yield from (([LABEL, key], 1) for key in keys)
        yield from (([*pair], _PAIR_WEIGHT) for pair in combinations(keys, 2))
    if config.hazard_ratios:
        for key in (LABEL, *covariate_keys(config, config.hazard_ratios)):
            yield [TIME, key], _TIME_WEIGHT


def drowning_warning(config: StudyConfig, people: int | None, rho: float) -> str | None:
    weight = sum(weighted_tables(config, ()).values())
    weight += BANDING_WEIGHT * len(set(config.counted_columns) - set(config.bands))
    noise = math.sqrt(min(len(config.parties), 2) * weight / rho)
    bearable = _DROWNING * (people or _LARGE_STUDY) / _USUAL_CELLS
    if noise <= bearable:
        return None
    among = f"among {people:,} people or fewer" if people else "even in a large study"
    enough = enough_epsilon(rho_of(config.epsilon) * (noise / bearable) ** 2)
    return (
        f"At epsilon {config.epsilon:g}, each count is off by about {noise:,.0f} people, which "
        f"would drown most findings {among}. Ask for fewer columns, give their [bands], or agree "
        f"on an epsilon of {enough:g} or more."
    )


def enough_epsilon(rho: float) -> float:
    """Rounded up to two digits."""
    step = 10.0 ** (math.floor(math.log10(epsilon := max(epsilon_of(rho), 1e-9))) - 1)
    return float(f"{math.ceil(epsilon / step) * step:.2g}")
