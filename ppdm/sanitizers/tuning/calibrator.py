"""Hold a release to the party's limits: tune it, check it, or say why it cannot leave."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from functools import partial
from typing import TypeGuard

import numpy as np

from ppdm.common.basics.errors import InputError, PrivacyRefusal
from ppdm.common.model.options import SUBGROUP_FACTOR
from ppdm.measures.linkage.risk import FITTED_ROWS
from ppdm.measures.moments import sample_rows
from ppdm.sanitizers.base import Sanitizer, SearchRange
from ppdm.sanitizers.bound.stated_linkage import linkage_basis
from ppdm.sanitizers.methods.controlled_noise import ControlledNoise
from ppdm.sanitizers.tuning.candidates import CandidateRelease, CandidateReleases
from ppdm.sanitizers.tuning.minorities import with_missing_hidden, with_subgroups_hidden
from ppdm.sanitizers.tuning.search import Evaluation, lowest_passing

LARGE_TABLE = 200_000
_LARGE_TABLE_SLACK = 0.35
"""Each trial of a large table is dear, so its search settles for coming less close."""
_PILOT_ROWS = (2000, 16_000)
_PILOT_RIVALS = 512
_FEW_ROWS = 30
_OTHER_WAYS = (
    "Release fewer or coarser columns (--drop), choose another --method, or raise --max-risk."
)


@dataclass(frozen=True)
class Calibrator:
    candidates: CandidateReleases
    method: str
    max_risk: float | None

    def tuned(self, sanitizer: Sanitizer) -> CandidateRelease:
        """The least protection that meets the ceiling. A main setting that is there is a floor."""
        assert self.max_risk is not None and sanitizer.main_setting
        sanitizer = self._missing_hidden(sanitizer)
        if self._is_bounded(sanitizer):
            # The bound needs no release, so it is met first. Interval risk may then ask for more.
            bounded = self._bound_search(sanitizer, self.max_risk)
            sanitizer = self._subgroups_hidden(sanitizer.at(bounded.setting))
        # A small table's figures move with the draw. So the setting is found on noise that never
        # leaves, and the real draw can only raise it: luck buys no weaker release.
        moves = self.candidates.dataset.rows <= FITTED_ROWS and not sanitizer.draws_nothing
        rehearsal = [replace(self, candidates=self.candidates.rehearsal())] * moves
        for calibrator in (*rehearsal, self):
            trial = calibrator._search(sanitizer, self.max_risk)
            # Where no setting changes anything, the caller refuses the release for that reason.
            if trial.value is not None and not trial.passes(self.max_risk):
                raise PrivacyRefusal(
                    f"No {sanitizer.main_setting} of {self.method} keeps this table's risk within "
                    f"the ceiling of {self.max_risk:g}. {self._lowest(sanitizer, trial)}"
                )
            sanitizer = sanitizer.at(trial.setting)
        return self.candidates.of(sanitizer)

    def allows(self, candidate: CandidateRelease) -> bool:
        """The one test of the ceiling, for settings that were tuned and that were given."""
        return self.max_risk is None or candidate.upper_risk <= self.max_risk

    def as_given(self, sanitizer: Sanitizer) -> CandidateRelease:
        candidate = self.candidates.of(self._subgroups_hidden(self._missing_hidden(sanitizer)))
        if self.allows(candidate):
            return candidate
        assert self.max_risk is not None
        found = _described(candidate, self.max_risk)
        del candidate
        raise PrivacyRefusal(
            f"With these settings {self.method} has {found}. "
            f"{self._what_would_pass(sanitizer, self.max_risk)}"
        )

    def hiding(
        self, candidate: CandidateRelease, limit: float, *, may_raise: bool
    ) -> CandidateRelease:
        """Protect more until few enough of the sensitive columns' patterns are left."""
        if (
            not self.candidates.dataset.sensitive
            or (candidate.patterns.hiding_failure or 0) <= limit
        ):
            return candidate
        sanitizer, main = candidate.sanitizer, candidate.sanitizer.main_setting
        problem = (
            f"{self.method} leaves a hiding failure of {candidate.patterns.hiding_failure:.3f}, "
            f"over the limit of {limit:g}."
        )
        remedy = "Drop the sensitive column, use controlled-noise, or raise --max-hiding-failure."
        if main is None:
            raise PrivacyRefusal(f"{problem} It has no setting that protects more. {remedy}")
        name = sanitizer.sensitive_setting or main

        def failure_at(setting: float) -> float | None:
            tried = self.candidates.of(sanitizer.replace(**{name: setting}))
            failure = tried.patterns.hiding_failure or 0.0
            # More protection nearly always lowers the risk, but only a measured table may leave.
            if failure <= limit and not self.allows(tried):
                return None
            return failure

        trial = lowest_passing(failure_at, self._search_range(sanitizer), limit)
        if not trial.passes(limit):
            raise PrivacyRefusal(
                f"{problem} No {name} meets the limit: the lowest reached was "
                f"{trial.share:.3f}, at {name}={trial.setting:g}. {remedy}"
            )
        if name == main and not may_raise:
            raise PrivacyRefusal(
                f"{problem} It passed with --set {main}={trial.setting:g}. "
                f"Leave {main} out to have it tuned."
            )
        return self.candidates.of(sanitizer.replace(**{name: trial.setting}))

    def _missing_hidden(self, sanitizer: Sanitizer) -> Sanitizer:
        if not (self.max_risk and is_on_levels(sanitizer)):
            return sanitizer
        linkage, subgroups = self.candidates.bounded_linkage, self.candidates.subgroups
        return with_missing_hidden(linkage, sanitizer, subgroups)

    def _subgroups_hidden(self, sanitizer: Sanitizer) -> Sanitizer:
        """Once the bound holds for everyone together."""
        linkage, ceiling = self.candidates.bounded_linkage, self.max_risk
        if not (ceiling and is_on_levels(sanitizer) and linkage(sanitizer) <= ceiling):
            return sanitizer
        return with_subgroups_hidden(linkage, sanitizer, self.candidates.subgroups)

    def _bound_search(self, sanitizer: Sanitizer, limit: float) -> Evaluation:
        def bound_at(setting: float, rivals: int | None = None) -> float:
            return self.candidates.bounded_linkage(sanitizer.at(setting), rivals)

        search_range, start = self._search_range(sanitizer), None
        if self.candidates.dataset.rows >= LARGE_TABLE and sanitizer.needs_tuning:
            looser = partial(bound_at, rivals=_PILOT_RIVALS)
            start = lowest_passing(looser, search_range, limit).setting
        return lowest_passing(bound_at, search_range, limit, start=start)

    def _search(self, sanitizer: Sanitizer, limit: float, start: float | None = None) -> Evaluation:
        search_range, rows = self._search_range(sanitizer), self.candidates.dataset.rows
        is_dear = self._is_bounded(sanitizer) or rows > _PILOT_ROWS[1]

        def risk_at(setting: float) -> float | None:
            candidate = self.candidates.of(sanitizer.at(setting))
            if candidate.changes_nothing:
                return None
            # Where interval risk fails, the dearer figure is spared.
            if is_dear and candidate.attack.interval_upper_limit > limit:
                return candidate.attack.interval_upper_limit
            return candidate.upper_risk

        if rows < LARGE_TABLE or self._is_bounded(sanitizer):
            return lowest_passing(risk_at, search_range, limit, start=start)
        # A floor is tried first, so that the setting rises only where it must.
        start = self._first_guess(sanitizer, limit) if sanitizer.needs_tuning else None
        return lowest_passing(risk_at, search_range, limit, start=start, slack=_LARGE_TABLE_SLACK)

    def _is_bounded(self, sanitizer: Sanitizer) -> bool:
        strongest = sanitizer.at(self._search_range(sanitizer).highest)
        return linkage_basis(strongest, self.candidates.dataset) == "bound"

    def _first_guess(self, sanitizer: Sanitizer, limit: float) -> float | None:
        """Tune two small samples, and follow their trend: a larger crowd needs less protection."""
        dataset, start, precisions = self.candidates.dataset, None, []
        for rows in _PILOT_ROWS:
            sample = dataset.take(sample_rows(dataset.rows, rows))
            candidates = CandidateReleases(sample, np.random.default_rng(0), approximate=True)
            candidates.subgroups = []  # A sample's are smaller, and would seem more exposed.
            pilot = replace(self, candidates=candidates)
            try:
                start = pilot._search(sanitizer, 0.97 * limit, start).setting
            except (InputError, PrivacyRefusal):  # The whole table may allow what a sample cannot.
                return None
            precisions.append(math.log1p(start**-2))
        # What noise of strength s lets through, log(1 + 1/s²), may grow with the log of the rows.
        steps = math.log(dataset.rows / _PILOT_ROWS[1], _PILOT_ROWS[1] / _PILOT_ROWS[0])
        precision = precisions[1] + steps * max(precisions[1] - precisions[0], 0)
        return float(math.expm1(precision) ** -0.5)

    def _search_range(self, sanitizer: Sanitizer) -> SearchRange:
        search_range = sanitizer.search_range(self.candidates.dataset)
        floor = sanitizer.main_value
        if floor is None:
            return search_range
        return SearchRange(floor, max(search_range.highest, floor), search_range.whole)

    def _what_would_pass(self, sanitizer: Sanitizer, limit: float) -> str:
        main = sanitizer.main_setting
        if main is None:
            return "It has no setting to tune. Choose another --method, such as controlled-noise."
        # The next run draws new noise, so the advice leaves room for chance.
        chance = 2.5 * math.sqrt(limit * (1 - limit) / min(self.candidates.dataset.rows, 2000))
        trial = self._search(sanitizer, max(limit - chance, limit / 2))
        if not trial.passes(limit):
            return f"No {main} passes. {self._lowest(sanitizer, trial)}"
        return f"--set {main}={trial.setting:g} would pass, or leave {main} out to have it tuned."

    def _lowest(self, sanitizer: Sanitizer, trial: Evaluation) -> str:
        rows, closest = self.candidates.dataset.rows, sanitizer.at(trial.setting)
        few = f"With {rows} in the table, even a blind guess at a person's row is often right. "
        lowest = max(trial.share, self.candidates.of(closest).upper_risk)
        return (
            f"The lowest risk reached was {lowest:.3f}, at "
            f"{sanitizer.main_setting}={trial.setting:g}, where a class or category counts at half "
            f"of its linkage. {few * (rows < _FEW_ROWS)}{_OTHER_WAYS}"
        )


def is_on_levels(sanitizer: Sanitizer) -> TypeGuard[ControlledNoise]:
    """Strength 0 asks for the printed algorithm, value for value."""
    return sanitizer.can_redraw_missing and sanitizer.main_value != 0


def _described(candidate: CandidateRelease, ceiling: float) -> str:
    risk = candidate.risk
    within = {"class": risk.most_exposed_class, "category": risk.most_exposed_category}
    for kind, linkage in within.items():
        if linkage and risk.highest <= ceiling < linkage / SUBGROUP_FACTOR:
            return (
                f"a linkage of {linkage:.3f} in one {kind}, over twice the ceiling of {ceiling:g}"
            )
    metrics = (("a linkage", risk.linkage), ("an interval", risk.interval))
    found = " and ".join(f"{name} risk of {x:.3f}" for name, x in metrics if x is not None)
    sampled = ", which as a sample's figure could be" if risk.highest <= ceiling else ","
    return f"{found}{sampled} over the ceiling of {ceiling:g}"
