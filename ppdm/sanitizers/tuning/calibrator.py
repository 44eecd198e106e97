"""Hold a release to the party's limits: tune it, check it, or say why it cannot leave."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from ppdm.common.basics.errors import InputError, PrivacyRefusal
from ppdm.measures.moments import sample_rows
from ppdm.sanitizers.base import Sanitizer, SearchRange
from ppdm.sanitizers.bound.stated_linkage import linkage_basis
from ppdm.sanitizers.tuning.candidates import CandidateRelease, CandidateReleases
from ppdm.sanitizers.tuning.search import Evaluation, lowest_passing
from ppdm.sanitizers.tuning.tails import with_tails_hidden

LARGE_TABLE = 200_000
_LARGE_TABLE_SLACK = 0.35
"""Each trial of a large table is dear, so its search settles for coming less close."""
_PILOT_ROWS = (2000, 16_000)
_PILOT_RIVALS = 512
_FEW_ROWS = 30
_TINY_TABLE, _FRESH_DRAWS = 100, 100
_OTHER_WAYS = (
    "Release fewer or coarser columns (--drop), choose another --method, or raise --max-risk."
)


@dataclass(frozen=True)
class Calibrator:
    candidates: CandidateReleases
    method: str
    max_risk: float | None

    def tuned(self, sanitizer: Sanitizer, *, hide_tails: bool = False) -> CandidateRelease:
        """The least protection that meets the ceiling. A main setting that is there is a floor."""
        assert self.max_risk is not None and sanitizer.main_setting
        trial = self._search(sanitizer, self.max_risk)
        if hide_tails and sanitizer.hides_tails and trial.passes(self.max_risk):
            least = sanitizer.at(trial.setting)
            raised = with_tails_hidden(self.candidates.population, least, self.max_risk)
            if raised != least:
                return self.tuned(raised)
        # Where no setting changes anything, the caller refuses the release for that reason.
        if trial.passes(self.max_risk) or trial.value is None:
            return self.candidates.of(sanitizer.at(trial.setting))
        if resampled := self._resampled(sanitizer, self.max_risk):
            return resampled
        raise PrivacyRefusal(
            f"No {sanitizer.main_setting} of {self.method} keeps this table's risk within the "
            f"ceiling of {self.max_risk:g}. {_lowest(sanitizer, trial)} {self._other_ways()}"
        )

    def allows(self, candidate: CandidateRelease) -> bool:
        """The one test of the ceiling, for settings that were tuned and that were given."""
        return self.max_risk is None or candidate.upper_risk <= self.max_risk

    def as_given(self, sanitizer: Sanitizer) -> CandidateRelease:
        candidate = self.candidates.of(sanitizer)
        if self.allows(candidate):
            return candidate
        assert self.max_risk is not None
        found = _described(candidate)
        del candidate
        raise PrivacyRefusal(
            f"With these settings {self.method} has {found}, over the ceiling of "
            f"{self.max_risk:g}. {self._what_would_pass(sanitizer, self.max_risk)}"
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

    def _resampled(self, sanitizer: Sanitizer, limit: float) -> CandidateRelease | None:
        """In a tiny table an attack fits chance, however strong the noise. So draw it afresh.

        Only at the top of the range, where the release says next to nothing whichever draw passes,
        and only if guessing blindly would not break the limit.
        """
        if self.candidates.dataset.rows >= _TINY_TABLE or sanitizer.draws_nothing:
            return None
        strongest = sanitizer.at(self._search_range(sanitizer).highest)
        if self._is_bounded(strongest) and self.candidates.bounded_linkage(strongest) > limit:
            return None  # No draw moves the bound.
        for _ in range(_FRESH_DRAWS):
            self.candidates.reseed()
            candidate = self.candidates.of(strongest)
            if candidate.changes_nothing or candidate.attack.random_guess_linkage > limit:
                continue
            if self.allows(candidate):
                return candidate
        return None

    def _search(self, sanitizer: Sanitizer, limit: float, start: float | None = None) -> Evaluation:
        search_range, rows = self._search_range(sanitizer), self.candidates.dataset.rows
        is_bounded = self._is_bounded(sanitizer.at(search_range.highest))

        def bound_at(setting: float, rivals: int | None = None) -> float:
            return self.candidates.bounded_linkage(sanitizer.at(setting), rivals)

        def risk_at(setting: float) -> float | None:
            candidate = self.candidates.of(sanitizer.at(setting))
            if candidate.changes_nothing:
                return None
            if (
                is_bounded or rows > _PILOT_ROWS[1]
            ) and candidate.attack.interval_upper_limit > limit:
                # It fails, so the dearer figure is spared.
                return candidate.attack.interval_upper_limit
            return candidate.upper_risk

        if is_bounded:
            # The bound needs no release, so it is met first. Interval risk may then ask for more.
            start = None
            if rows >= LARGE_TABLE and sanitizer.needs_tuning:
                looser = partial(bound_at, rivals=_PILOT_RIVALS)
                start = lowest_passing(looser, search_range, limit).setting
            trial = lowest_passing(bound_at, search_range, limit, start=start)
            if not trial.passes(limit):
                return trial
            trial = lowest_passing(risk_at, replace(search_range, lowest=trial.setting), limit)
        elif rows < LARGE_TABLE:
            trial = lowest_passing(risk_at, search_range, limit, start=start)
        else:
            # A floor is tried first, so that the setting rises only where it must.
            start = self._first_guess(sanitizer, limit) if sanitizer.needs_tuning else None
            trial = lowest_passing(
                risk_at, search_range, limit, start=start, slack=_LARGE_TABLE_SLACK
            )
        if trial.value is None or trial.passes(limit):
            return trial
        # The figure that failed may be the interval risk alone.
        return replace(trial, value=self.candidates.of(sanitizer.at(trial.setting)).upper_risk)

    def _is_bounded(self, sanitizer: Sanitizer) -> bool:
        return linkage_basis(sanitizer, self.candidates.dataset) == "bound"

    def _first_guess(self, sanitizer: Sanitizer, limit: float) -> float | None:
        """Tune two small samples, and follow their trend: a larger crowd needs less protection."""
        dataset, start, precisions = self.candidates.dataset, None, []
        for rows in _PILOT_ROWS:
            sample = dataset.take(sample_rows(dataset.rows, rows))
            pilot = replace(
                self,
                candidates=CandidateReleases(sample, np.random.default_rng(0), approximate=True),
            )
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
            return f"No {main} passes. {_lowest(sanitizer, trial)} {self._other_ways()}"
        return f"--set {main}={trial.setting:g} would pass, or leave {main} out to have it tuned."

    def _other_ways(self) -> str:
        rows = self.candidates.dataset.rows
        few = f"With {rows} in the table, even a blind guess at a person's row is often right. "
        return (few if rows < _FEW_ROWS else "") + _OTHER_WAYS


def _lowest(sanitizer: Sanitizer, trial: Evaluation) -> str:
    return (
        f"The lowest risk reached was {trial.share:.3f}, "
        f"at {sanitizer.main_setting}={trial.setting:g}."
    )


def _described(candidate: CandidateRelease) -> str:
    risk = candidate.risk
    metrics = (("a linkage", risk.linkage), ("an interval", risk.interval))
    found = " and ".join(f"{name} risk of {x:.3f}" for name, x in metrics if x is not None)
    if candidate.upper_risk > risk.highest:
        return f"{found} (up to {candidate.upper_risk:.3f}, as it is measured on a sample)"
    return found
