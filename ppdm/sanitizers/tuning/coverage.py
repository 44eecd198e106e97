"""Hold a release to what a joint study calibrated, where a higher setting does not ensure that.

More noise on independent columns only hides more. But groups are formed anew when a column is
dropped or marked sensitive, and correlated noise of unequal strengths can be subtracted out.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from pydantic import JsonValue

from ppdm.common.basics.errors import PrivacyRefusal
from ppdm.common.data.dataset import Dataset
from ppdm.common.data.group_statistics import GroupStatistics
from ppdm.common.data.table import Floats, Numbers, Table
from ppdm.common.model.release import Release
from ppdm.sanitizers.base import Sanitizer
from ppdm.sanitizers.bound.likelihood import information_densities
from ppdm.sanitizers.bound.population import Population
from ppdm.sanitizers.methods.none import NoProtection
from ppdm.sanitizers.tuning.reuse import CannotReuse
from ppdm.sanitizers.tuning.search import rounded_into

_DRAWS, _THRESHOLDS = 4000, 64
_SEED = 20_100_507
_TOLERANCE = 0.03
"""Of the bound. Rounding the calibration's scores up added more than this."""
_STEP = 1.3


@dataclass(frozen=True, eq=False)
class Coverage:
    """A party's chosen columns and its settings as they were calibrated, and the joint bound."""

    dataset: Dataset
    sanitizer: Sanitizer
    bound: float

    def held(
        self,
        dataset: Dataset,
        release: Release,
        protect: Callable[[dict[str, JsonValue]], Release] | None,
    ) -> Release:
        """This release, or one with a higher main setting. Reused cells have no `protect`."""
        while not self._covers(dataset, release, is_reused=protect is None):
            if protect is None:
                raise CannotReuse("they tell more than the joint bound allows for")
            release = protect(_raised(self._used(release), dataset))
        return release

    def _used(self, release: Release) -> Sanitizer:
        return self.sanitizer.replace(**release.metrics.settings)

    def _covers(self, dataset: Dataset, release: Release, *, is_reused: bool) -> bool:
        used, planned = self._used(release), self.dataset
        if is_reused and used.draws_nothing:
            dataset, used = as_shown(dataset, release.table, release.spread), NoProtection()
        elif used == self.sanitizer and _roles(dataset) == _roles(planned):
            return True
        allowed = self._planned + _TOLERANCE * (self._planned + self.bound)
        return bool((_excesses(dataset, used) <= allowed).all())

    @cached_property
    def _planned(self) -> Floats:
        return _excesses(self.dataset, self.sanitizer)


def as_shown(dataset: Dataset, released: Table, spread: GroupStatistics) -> Dataset:
    """For reused groups, which today's columns would not form: all that the rows show of them."""
    shares = (share for column in spread.shares.values() for share in column.values())
    columns = [*released.values(), *map(Numbers, (*spread.variances.values(), *shares))]
    return dataset.with_features(Table({str(i): c for i, c in enumerate(columns)}, dataset.rows))


def _roles(dataset: Dataset) -> tuple[list[str], set[str]]:
    return list(dataset.features), set(dataset.sensitive)


def _excesses(dataset: Dataset, sanitizer: Sanitizer) -> Floats:
    """The bound's second term at every threshold, as the others' densities may shift it to any."""
    rows, rng = dataset.rows, np.random.default_rng(_SEED)
    people = np.arange(rows) if sanitizer.draws_nothing else rng.integers(rows, size=_DRAWS)
    densities = information_densities(
        Population(dataset), sanitizer, people, rng, counts_label=True
    )[0]
    thresholds = np.linspace(0, math.log(rows), _THRESHOLDS)
    return np.array([-np.expm1(np.minimum(t - densities, 0)).mean() for t in thresholds])


def _raised(sanitizer: Sanitizer, dataset: Dataset) -> dict[str, JsonValue]:
    main, now = sanitizer.main_setting, sanitizer.main_value
    if main and now:
        allowed = sanitizer.search_range(dataset)
        if (higher := rounded_into(_STEP * now + allowed.whole, allowed)) > now:
            return {main: higher}
    raise PrivacyRefusal(
        "With these options the release would tell more than the joint bound allows for, so it "
        "was not made. --drop the chosen columns, or ask the operator to open a new study."
    )
