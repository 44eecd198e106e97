"""The keys of a study file that say what is counted, among whom, and with how much noise."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from datetime import date, datetime, timedelta
from itertools import chain, pairwise
from typing import Annotated, Any, Self

import numpy as np
from pydantic import BeforeValidator, Field, ValidationInfo, field_validator, model_validator

from ppdm.common.basics import limits
from ppdm.common.basics.frozen import Frozen
from ppdm.common.basics.names import folded, qualified, unknown, unqualified
from ppdm.common.data.cells import text_of
from ppdm.common.data.table import Categories, Column, Flags, Kind

MAX_BANDS = 60
_LISTS = ("odds_ratios", "predictors", "describe", "survival_curves", "hazard_ratios", "linear")
_BY_COLUMN = ("bands", "reference", "cohort")


def _as_written(value: Any) -> Any:
    return text_of(value) if isinstance(value, bool | np.bool_ | date) else value


Value = Annotated[float | str, BeforeValidator(_as_written)]
"""A number, a category, or a date as its ISO text."""


def number_of(value: float | str, kind: Kind) -> float | None:
    """As a column of this kind holds it, or None if it could not."""
    try:
        if kind == "date":
            return (datetime.fromisoformat(str(value)) - datetime(1970, 1, 1)) / timedelta(days=1)
        return float(value) if kind == "number" and np.isfinite(float(value)) else None
    except (ValueError, TypeError):
        return None


class Range(Frozen):
    """Both ends are included."""

    min: Value | None = None
    max: Value | None = None


Condition = Range | tuple[Value, ...]


class AnalysisPlan(Frozen):
    epsilon: float = Field(4, gt=0)
    event: str | None = None
    predictors: tuple[str, ...] = ()
    tables: tuple[tuple[str, ...], ...] = Field((), max_length=limits.MAX_TABLES)
    odds_ratios: tuple[str, ...] = ()
    describe: tuple[str, ...] = Field((), max_length=limits.MAX_TABLES)
    time: str | None = Field(None, min_length=1, max_length=limits.MAX_NAME_LENGTH)
    """The label holder's column of follow-up time."""
    survival_curves: tuple[str, ...] = ()
    hazard_ratios: tuple[str, ...] = ()
    linear: tuple[str, ...] = ()
    bands: dict[str, tuple[Value, ...]] = Field(default_factory=dict)
    """A number's cuts, each of which starts a band, or the categories in order."""
    reference: dict[str, Value] = Field(default_factory=dict)
    cohort: dict[str, Condition] = Field(default_factory=dict)
    sites: dict[str, tuple[str, ...]] = Field(default_factory=dict)

    @property
    def counted_columns(self) -> tuple[str, ...]:
        """Those whose bands everyone is shown, as PARTY.COLUMN. `time_at` names one more."""
        lists = (self.odds_ratios, self.describe, self.survival_curves, self.hazard_ratios)
        return tuple(dict.fromkeys(chain(*self.tables, *lists)))

    @property
    def named_columns(self) -> tuple[str, ...]:
        """All that the parties must offer, but for the label holder's `time`."""
        lists = (self.counted_columns, self.predictors, self.cohort, self.bands)
        return tuple(dict.fromkeys(chain(*lists)))

    @property
    def needs_two_classes(self) -> bool:
        return bool(self.odds_ratios or self.survival_curves or self.hazard_ratios)

    def time_at(self, holder: str) -> str | None:
        """As PARTY.COLUMN, given the party whose label is counted."""
        return self.time and qualified(holder, self.time.removeprefix(f"{holder}."))

    def misfit(self, name: str, kind: Kind) -> str | None:
        """Why the study file cannot be applied to a column of this kind. A kind is public."""
        condition = self.cohort.get(name, ())
        ends = (condition.min, condition.max) if isinstance(condition, Range) else condition
        if kind == "category":
            if name in self.linear or isinstance(condition, Range):
                key = "linear" if name in self.linear else "a min or max in [cohort]"
                return f"{name!r} holds categories, and {key} needs numbers or dates."
            return None
        for key, values in (("bands", self.bands.get(name, ())), ("cohort", ends)):
            if any(value is not None and number_of(value, kind) is None for value in values):
                example = "2020-01-31" if kind == "date" else "50"
                return f"{name!r} holds {kind}s, so write its [{key}] as {kind}s, like {example}."
        cuts = [number_of(value, kind) or 0 for value in self.bands.get(name, ())]
        if any(low >= high for low, high in pairwise(cuts)):
            return f"{name!r} holds {kind}s, so its [bands] must rise. Each starts a band."
        return None

    def in_cohort(self, name: str, column: Column) -> Flags:
        """Who meets this column's condition. A missing value meets none."""
        condition = self.cohort[name]
        if isinstance(column, Categories):
            assert not isinstance(condition, Range)
            return column.codes_in([text_of(value) for value in condition]) >= 0
        if not isinstance(condition, Range):
            return np.isin(column.values, [number_of(each, column.kind) or 0 for each in condition])
        low, high = span_of(condition, column.kind)
        return (column.values >= low) & (column.values <= high)

    def check_against(
        self,
        label: str,
        parties: Collection[str],
        optional_parties: Collection[str],
        match_on: Collection[str],
    ) -> None:
        """Raises ValueError, as a validator does."""
        for name in self.named_columns:
            party, column = unqualified(name)
            if party not in parties or not 0 < len(column) <= limits.MAX_NAME_LENGTH:
                raise ValueError(
                    f"write {name[:80]!r} as PARTY.COLUMN, with one of the parties "
                    f"{', '.join(parties)}"
                )
            if folded(column) == folded(label):
                for key in (*_LISTS, "bands"):
                    if name in getattr(self, key):
                        raise ValueError(f"{name!r} is the label, so it cannot be among {key}")
                if party in optional_parties:
                    raise ValueError(
                        f"{name!r} cannot be counted, as an optional party sends no label"
                    )
            if folded(column) in map(folded, match_on):
                raise ValueError(
                    f"{name!r} cannot be counted, as a field of match_on never leaves. Count a "
                    "coarser column made from it, such as an age or a region"
                )
        if self.time and folded(self.time) == folded(label):
            raise ValueError("time is the column of follow-up time, so it cannot be the label")
        for name in (*self.hazard_ratios, *self.survival_curves):
            if name == self.time_at(unqualified(name)[0]):
                raise ValueError(f"{name!r} is the follow-up time, so it cannot explain survival")
        for group in self.sites:
            if group not in parties:
                raise ValueError(f"sites: {unknown('party', group, parties)}")
        everyone = [name.casefold() for name in chain(parties, *self.sites.values())]
        if twice := [name for name in everyone[len(parties) :] if everyone.count(name) > 1]:
            raise ValueError(f"sites: {twice[0]!r} is listed twice, or is also among the parties")

    @field_validator("event", mode="before")
    @classmethod
    def _as_a_class(cls, value: Any) -> Any:
        return text_of(value) if isinstance(value, int | float | np.generic) else value

    @field_validator("tables", mode="before")
    @classmethod
    def _pairs(cls, tables: Any) -> Any:
        if not isinstance(tables, list | tuple) or any(
            not isinstance(pair, list | tuple) or len(pair) != 2 for pair in tables
        ):
            raise ValueError('give two columns a table, as in [["hospital.age", "insurer.plan"]]')
        return tables

    @field_validator(*_LISTS, mode="before")
    @classmethod
    def _listed_columns(cls, names: Any, info: ValidationInfo) -> Any:
        is_limited = info.field_name not in ("predictors", "describe")
        if is_limited and isinstance(names, list | tuple) and len(names) > limits.MAX_COVARIATES:
            raise ValueError(f"there are too many covariates: the limit is {limits.MAX_COVARIATES}")
        return [names] if isinstance(names, str) else names

    @field_validator(*_BY_COLUMN, mode="before")
    @classmethod
    def _by_column(cls, given: Any, info: ValidationInfo) -> Any:
        """Without quotes, TOML reads hospital.age as the key age of a table hospital."""
        if not isinstance(given, Mapping):
            raise ValueError('give a table with a line for each column, as "PARTY.COLUMN" = ...')
        flat: dict[str, Any] = {}
        for key, value in given.items():
            is_nested = isinstance(value, Mapping) and "." not in str(key)
            flat |= {qualified(key, c): v for c, v in value.items()} if is_nested else {key: value}
        for name, value in flat.items():
            is_list = isinstance(value, list | tuple) and 0 < len(value) <= MAX_BANDS
            if info.field_name == "bands" and not is_list:
                raise ValueError(f"give {name!r} a list of 1 to {MAX_BANDS} cuts or categories")
            if info.field_name != "cohort" or isinstance(value, Range):
                continue
            if isinstance(value, str | int | float):
                flat[name] = [value]
            elif not value or (isinstance(value, Mapping) and not value.keys() <= {"min", "max"}):
                raise ValueError(f"give {name!r} a list of values, or {{ min = 50, max = 89 }}")
        return flat

    @model_validator(mode="after")
    def _each_once(self) -> Self:
        lists = {key: getattr(self, key) for key in _LISTS}
        for key, names in (*lists.items(), *(("a table", pair) for pair in self.tables)):
            if len(set(names)) < len(names):
                raise ValueError(f"{key} names a column twice")
        if len(set(map(frozenset, self.tables))) < len(self.tables):
            raise ValueError("tables lists a pair of columns twice")
        for name, values in self.bands.items():
            if len(set(map(text_of, values))) < len(values):
                raise ValueError(f"bands: {name!r} lists a value twice")
        if not all(self.sites.values()):
            raise ValueError('sites: list the sites of each party, as in ["north", "south"]')
        return self

    @model_validator(mode="after")
    def _each_key_has_a_use(self) -> Self:
        covariates = dict.fromkeys((*self.odds_ratios, *self.hazard_ratios))
        if bool(self.time) != bool(self.survival_curves or self.hazard_ratios):
            raise ValueError(
                "survival_curves and hazard_ratios go with time, the label holder's column of "
                "follow-up time. Give both, or neither"
            )
        for key in ("linear", "reference"):
            for name in getattr(self, key):
                if name not in covariates:
                    raise ValueError(f"{key}: {name!r} is not among odds_ratios or hazard_ratios")
        if both := set(self.linear) & set(self.reference):
            raise ValueError(f"{min(both)!r} is linear, so it has no reference")
        for name, condition in self.cohort.items():
            if isinstance(condition, Range):
                low, high = span_of(condition, "date" if _has_dates(condition) else "number")
                if low > high:
                    raise ValueError(f"cohort: the min of {name!r} is above its max")
        return self


def span_of(condition: Range, kind: Kind) -> tuple[float, float]:
    """The least and the greatest value inside. A last day is included whole."""
    low, high = (None if v is None else number_of(v, kind) for v in (condition.min, condition.max))
    if kind == "date" and high is not None and high.is_integer():
        high = float(np.nextafter(high + 1, high))
    return -np.inf if low is None else low, np.inf if high is None else high


def _has_dates(condition: Range) -> bool:
    return isinstance(condition.min, str) and number_of(condition.min, "date") is not None
