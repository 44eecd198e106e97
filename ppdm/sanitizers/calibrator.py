"""Hold a release to the party's limits: tune it, check it, or say why it cannot leave."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace

import numpy as np

from ppdm.common.basics.errors import InputError, PrivacyRefusal
from ppdm.common.model.metrics import Risk
from ppdm.measures.moments import sample_rows
from ppdm.sanitizers.base import Dial, Sanitizer
from ppdm.sanitizers.candidates import Draft, Drafts
from ppdm.sanitizers.tuning import Trial, lowest_passing

LARGE_TABLE = 200_000
_LARGE_TABLE_SLACK = 0.35
"""Each trial of a large table is dear, so its search settles for coming less close."""
_PILOT_ROWS = (2000, 16_000)
_FEW_ROWS = 30
_TINY_TABLE, _FRESH_DRAWS = 100, 100
_UNUSABLE = 2.0
"""The figure of a draft that may not leave whatever its risk."""
_OTHER_WAYS = (
    "Release fewer or coarser columns (--drop), choose another --method, or raise --max-risk."
)


@dataclass(frozen=True)
class Ceilings:
    drafts: Drafts
    method: str
    max_risk: float | None

    def tuned(self, sanitizer: Sanitizer) -> Draft:
        """The least protection that meets the ceiling. A main setting that is there is a floor."""
        assert self.max_risk is not None and sanitizer.main_setting
        trial = self._search(sanitizer, self.max_risk)
        if trial.figure == _UNUSABLE or trial.figure <= self.max_risk:
            return self.drafts.of(_at(sanitizer, trial.setting))
        if drowned := self._drowned(sanitizer, self.max_risk):
            return drowned
        raise PrivacyRefusal(
            f"No {sanitizer.main_setting} of {self.method} keeps this table's risk within the "
            f"ceiling of {self.max_risk:g}. {_lowest(sanitizer, trial)} {self._other_ways()}"
        )

    def as_given(self, sanitizer: Sanitizer) -> Draft:
        draft = self.drafts.of(sanitizer)
        if self.max_risk is None or draft.attack.risk.highest <= self.max_risk:
            return draft
        found = _described(draft.attack.risk)
        del draft
        raise PrivacyRefusal(
            f"With these settings {self.method} has {found}, over the ceiling of "
            f"{self.max_risk:g}. {self._what_would_pass(sanitizer, self.max_risk)}"
        )

    def hiding(self, draft: Draft, limit: float, *, may_raise: bool) -> Draft:
        """Protect more until few enough of the sensitive columns' patterns are left."""
        if not self.drafts.holding.sensitive or (draft.patterns.hiding_failure or 0) <= limit:
            return draft
        sanitizer, main = draft.sanitizer, draft.sanitizer.main_setting
        problem = (
            f"{self.method} leaves a hiding failure of {draft.patterns.hiding_failure:.3f}, over "
            f"the limit of {limit:g}."
        )
        remedy = "Drop the sensitive column, use controlled-noise, or raise --max-hiding-failure."
        if main is None:
            raise PrivacyRefusal(f"{problem} It has no setting that protects more. {remedy}")
        name = sanitizer.sensitive_setting or main

        def failure_at(setting: float) -> float:
            tried = self.drafts.of(sanitizer.replace(**{name: setting}))
            failure = tried.patterns.hiding_failure or 0.0
            # More protection nearly always lowers the risk, but only a measured table may leave.
            risky = failure <= limit and self.max_risk and tried.attack.bound > self.max_risk
            return _UNUSABLE if risky else failure

        trial = lowest_passing(failure_at, self._dial(sanitizer), limit)
        if trial.figure > limit:
            raise PrivacyRefusal(
                f"{problem} No {name} meets the limit: the lowest reached was "
                f"{min(trial.figure, 1):.3f}, at {name}={trial.setting:g}. {remedy}"
            )
        if name == main and not may_raise:
            raise PrivacyRefusal(
                f"{problem} It passed with --set {main}={trial.setting:g}. "
                f"Leave {main} out to have it tuned."
            )
        return self.drafts.of(sanitizer.replace(**{name: trial.setting}))

    def _drowned(self, sanitizer: Sanitizer, limit: float) -> Draft | None:
        """In a tiny table the attack fits chance, however strong the noise. So draw it afresh.

        Only at the top of the dial, where the release says next to nothing whichever draw passes,
        and only if guessing blindly would not break the limit.
        """
        if self.drafts.holding.rows >= _TINY_TABLE:
            return None
        strongest = _at(sanitizer, self._dial(sanitizer).highest)
        for _ in range(_FRESH_DRAWS):
            self.drafts.reseed()
            draft = self.drafts.of(strongest)
            if max(draft.attack.bound, draft.attack.blind) <= limit and not draft.changes_nothing:
                return draft
        return None

    def _search(self, sanitizer: Sanitizer, limit: float, start: float | None = None) -> Trial:
        dial = self._dial(sanitizer)

        def risk_at(setting: float) -> float:
            draft = self.drafts.of(_at(sanitizer, setting))
            if draft.changes_nothing:
                return _UNUSABLE
            if draft.holding.rows > _PILOT_ROWS[1] and draft.attack.interval_bound > limit:
                return draft.attack.interval_bound  # It fails, so the dearer attack is spared.
            return draft.attack.bound

        if self.drafts.holding.rows < LARGE_TABLE:
            trial = lowest_passing(risk_at, dial, limit, start=start)
        else:
            start = None if self.drafts.mask else self._first_guess(sanitizer, limit)
            trial = lowest_passing(risk_at, dial, limit, start=start, slack=_LARGE_TABLE_SLACK)
        if limit < trial.figure < _UNUSABLE:  # It may be the interval risk alone.
            return replace(trial, figure=self.drafts.of(_at(sanitizer, trial.setting)).attack.bound)
        return trial

    def _first_guess(self, sanitizer: Sanitizer, limit: float) -> float | None:
        """Tune two small samples, and follow their trend: a larger crowd needs less protection."""
        holding, start, precisions = self.drafts.holding, None, []
        for rows in _PILOT_ROWS:
            sample = holding.take(sample_rows(holding.rows, rows))
            pilot = replace(self, drafts=Drafts(sample, np.random.default_rng(0), rough=True))
            try:
                start = pilot._search(sanitizer, 0.97 * limit, start).setting
            except (InputError, PrivacyRefusal):  # The whole table may allow what a sample cannot.
                return None
            precisions.append(math.log1p(start**-2))
        # What noise of strength s lets through, log(1 + 1/s²), may grow with the log of the rows.
        steps = math.log(holding.rows / _PILOT_ROWS[1], _PILOT_ROWS[1] / _PILOT_ROWS[0])
        precision = precisions[1] + steps * max(precisions[1] - precisions[0], 0)
        return float(math.expm1(precision) ** -0.5)

    def _dial(self, sanitizer: Sanitizer) -> Dial:
        dial = sanitizer.dial(self.drafts.holding)
        floor = getattr(sanitizer, sanitizer.main_setting or "")
        return dial if floor is None else Dial(floor, max(dial.highest, floor), dial.whole)

    def _what_would_pass(self, sanitizer: Sanitizer, limit: float) -> str:
        main = sanitizer.main_setting
        if main is None:
            return "It has no setting to tune. Choose another --method, such as controlled-noise."
        # The next run draws new noise, so the advice leaves room for chance.
        chance = 2.5 * math.sqrt(limit * (1 - limit) / min(self.drafts.holding.rows, 2000))
        trial = self._search(sanitizer, max(limit - chance, limit / 2))
        if trial.figure > limit:
            return f"No {main} passes. {_lowest(sanitizer, trial)} {self._other_ways()}"
        return f"--set {main}={trial.setting:g} would pass, or leave {main} out to have it tuned."

    def _other_ways(self) -> str:
        rows = self.drafts.holding.rows
        few = f"With {rows} in the table, even a blind guess at a person's row is often right. "
        return (few if rows < _FEW_ROWS else "") + _OTHER_WAYS


def _at(sanitizer: Sanitizer, setting: float) -> Sanitizer:
    return sanitizer.replace(**{sanitizer.main_setting or "": setting})


def _lowest(sanitizer: Sanitizer, trial: Trial) -> str:
    return (
        f"The lowest risk reached was {min(trial.figure, 1):.3f}, "
        f"at {sanitizer.main_setting}={trial.setting:g}."
    )


def _described(risk: Risk) -> str:
    figures = (("a linkage", risk.linkage), ("an interval", risk.interval))
    return " and ".join(f"{name} risk of {x:.3f}" for name, x in figures if x is not None)
