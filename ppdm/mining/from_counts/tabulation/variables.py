"""From a study file and its columns' noisy bands to the variables that are counted."""

from __future__ import annotations

import math
from collections.abc import Collection, Sequence

import numpy as np

from ppdm.common.basics.names import folded, unqualified
from ppdm.common.data.cells import text_of
from ppdm.common.data.table import Floats
from ppdm.common.model.analysis_plan import Range, number_of, span_of
from ppdm.common.model.asking import Asking, PublicFacts, count, cut
from ppdm.common.model.bands import MISSING, OTHER, Bands
from ppdm.common.model.count_answers import Variable
from ppdm.common.model.queries import Band, Banding, Count
from ppdm.mining.from_counts.tabulation.log_linear import MAX_CELLS, parameters_of_pairs
from ppdm.mining.from_counts.tabulation.plan import (
    CURVE_TIME,
    FINE,
    LABEL,
    LINEAR,
    TIME,
    covariate_keys,
)
from ppdm.mining.from_counts.tabulation.scale import Scale, occupied
from ppdm.secure.accounting import FURTHER_DELTA

_NAMING_DELTA = FURTHER_DELTA / 4
_QUARTILES, _FEW_VALUES, _MOST_CUT, _FINEST = 4, 10, 100, 250
_THINNEST, _LEGIBLE = 15, 40
"""A band has about so many people or more, and is worth splitting at so many times the noise."""
_MOST_LINEAR, _MOST_PERIODS = 20, 32
_QUICK_CELLS, _QUICK_PARAMETERS = MAX_CELLS // 2, 1_000


class Variables:
    """`noise` is the standard deviation in a usual cell. The less there is, the finer the bands."""

    def __init__(self, facts: PublicFacts, keys: Collection[str], noise: float) -> None:
        self._facts, self._config, self._keys = facts, facts.config, keys
        self._time = facts.config.time_at(facts.label.party) or ""
        # More bands add noise, but lose less of a number, and bias a large study's ratios less.
        people = facts.people
        self._fineness = max((people / noise**2) ** (1 / 3), 0.4 * (people / noise) ** 0.4)
        self._found: dict[str, Bands] = {}
        self._fine: dict[str, Scale] = {}
        self.scales: dict[str, Scale] = {}
        self.to_cut: dict[str, int] = {}
        """The columns whose bands their parties must find, and how many each needs."""
        for key in keys:
            name = self._column(key)
            if key != LABEL and (key != name or not self._listed(name)):
                is_fine = key != name or name in self._config.cohort
                bands = self._bands(4, _MOST_CUT, least=12) if is_fine else _QUARTILES
                self.to_cut[name] = max(bands, self.to_cut.get(name, 0))

    def cut(self, each: float) -> Asking[float]:
        """Find the bands of the columns in `to_cut`, for `each` of rho. Gives what that cost."""
        # Where noise is slight, half goes to counting the study's own people in finer bands.
        noise, people = math.sqrt(4 / each), self._facts.people
        recounted = [
            name
            for name in dict.fromkeys(self._column(k) for k in self._keys if self._column(k) != k)
            if max(people / self.to_cut[name], _THINNEST) > _LEGIBLE * noise
        ]
        delta = _NAMING_DELTA / max(len(self.to_cut), 1)
        found = yield from cut(
            [
                Banding(
                    party=unqualified(name)[0],
                    column=unqualified(name)[1],
                    bands=bands,
                    rho=each / (1 + (name in recounted)),
                    delta=delta,
                    is_shown=True,
                )
                for name, bands in self.to_cut.items()
            ]
        )
        self._found = dict(zip(self.to_cut, found, strict=True))
        self._fine = {n: Scale.of(b, self._span(n)) for n, b in self._found.items() if b.is_ordered}
        finer = [
            _cut_at(self._found[name], cuts)
            for name in recounted
            if len(cuts := self._fine[name].finer_cuts()) > len(self._fine[name].cuts)
        ]
        counts = yield from count([Count(digits=[Band.of(b)], rho=each / 2) for b in finer])
        for bands, own in zip(finer, counts, strict=True):
            bands = bands.replace(sizes=own.cells.tolist(), variance=own.variance)
            self._fine[bands.name] = Scale.of(bands, occupied(bands))
        return each * (len(found) - (len(recounted) - len(finer)) / 2)

    def built(self) -> dict[str, Variable]:
        widths = {key: self._bands(2, _MOST_LINEAR) for key in self._keys if key.startswith(LINEAR)}
        widths[TIME] = self._bands(3, _MOST_PERIODS)
        variables = {key: self._variable(key, widths.get(key)) for key in self._keys}
        for model in self.models():
            while _is_slow([self.likely_width(variables[key]) for key in model]):
                flexible = [key for key in model if widths.get(key, 0) > _QUARTILES]
                if not flexible:
                    break
                widest = max(flexible, key=widths.__getitem__)
                widths[widest] -= 1
                variables[widest] = self._variable(widest, widths[widest])
        return variables

    def models(self) -> list[list[str]]:
        config = self._config
        asked = (([LABEL], config.odds_ratios), ([TIME, LABEL], config.hazard_ratios))
        return [[*outcome, *covariate_keys(config, names)] for outcome, names in asked if names]

    def likely_width(self, variable: Variable) -> int:
        """OTHER and MISSING count only where the column's banding saw people in them."""
        bands = self._found.get(variable.bands.name, variable.bands)
        rest = sum(size > 0.5 + 3 * bands.variance**0.5 for size in bands.sizes[-2:])
        return max(1, min(variable.named + rest, len(variable.levels)))

    def _bands(self, factor: float, most: int, least: int = _QUARTILES) -> int:
        return int(np.clip(round(factor * self._fineness), least, most))

    def _column(self, key: str) -> str:
        if key in (TIME, CURVE_TIME):
            return self._time
        return key.removeprefix(LINEAR).removeprefix(FINE)

    def _variable(self, key: str, width: int | None) -> Variable:
        name = self._column(key)
        if key == LABEL:
            label = self._facts.label.replace(sizes=(), variance=0)
            return Variable(bands=label, levels=range(label.named))
        if key == name:
            return self._shown(self._listed(name) or self._coarse(self._found[name]))
        fine, width = self._fine[name], width or self._bands(3, _FINEST)
        # Sparse stretches get bands of their own only where those would not drown.
        evenness = 1 if width <= _MOST_PERIODS else 1 / 2
        if key.startswith(LINEAR):
            evenness = 2 / 3 if width <= 8 else 1 / 3
        scale = fine.merged(width, evenness, self._config.min_band * bool(self._found[name].sizes))
        centres = fine.means(scale).tolist()
        if key == CURVE_TIME and name in self._config.bands:
            scale, centres = scale.split_after(np.array(self._config.bands[name], float)), []
        self.scales[key], bands = scale, _cut_at(self._found[name], scale.cuts)
        missing = [bands.missing] * (name != self._time and name not in self._config.cohort)
        return Variable(bands=bands, levels=[*range(bands.named), *missing], centres=centres)

    def _listed(self, name: str) -> Bands | None:
        """Bands that the study file gives, and that so cost nothing."""
        kind, condition = self._facts.columns[name], self._config.cohort.get(name)
        entry = self._config.bands.get(name)
        if not entry and isinstance(condition, tuple) and kind != "date":
            entry = tuple(dict.fromkeys(map(text_of, condition)))
        return Bands.listed(*unqualified(name), kind, entry) if entry else None

    def _coarse(self, bands: Bands) -> Bands:
        if bands.categories is not None:
            wanted = text_of(self._config.reference.get(bands.name, OTHER))
            is_there = folded(wanted) in map(folded, (*bands.categories, OTHER, MISSING))
            names = bands.categories if is_there else sorted((*bands.categories, wanted))
            return bands.replace(categories=names, named=len(names), sizes=(), source="")
        if bands.values is not None and bands.named <= _FEW_VALUES:
            return bands.replace(sizes=(), source="")
        return _cut_at(bands, Scale.of(bands, self._span(bands.name)).merged(_QUARTILES).cuts)

    def _shown(self, bands: Bands) -> Variable:
        is_possible = np.ones(bands.width, bool)
        is_possible[bands.other] = bands.cuts is None
        is_possible[bands.missing] = bands.name not in self._config.cohort
        low, high = self._span(bands.name)
        if bands.cuts is not None:
            is_possible[: bands.named - 1] &= np.array(bands.cuts) > low
            is_possible[1 : bands.named] &= np.array(bands.cuts) <= high
        elif bands.values is not None:
            is_possible[: bands.named] = [low <= value <= high for value in bands.values]
        elif isinstance(inside := self._config.cohort.get(bands.name), tuple):
            is_possible[: bands.named] = np.isin(bands.names[:-2], [*map(text_of, inside)])
        return Variable(bands=bands, levels=np.flatnonzero(is_possible).tolist())

    def _span(self, name: str) -> tuple[float, float]:
        condition, kind = self._config.cohort.get(name, Range()), self._facts.columns[name]
        if isinstance(condition, Range):
            return span_of(condition, kind)
        values = [number_of(value, kind) or 0 for value in condition]
        return min(values), max(values)


def _is_slow(widths: Sequence[int]) -> bool:
    return math.prod(widths) > _QUICK_CELLS or parameters_of_pairs(widths) > _QUICK_PARAMETERS


def _cut_at(bands: Bands, cuts: Floats) -> Bands:
    units = {"named": len(cuts) + 1, "cuts": cuts.tolist()}
    return Bands(party=bands.party, column=bands.column, kind=bands.kind, **units)
