"""The terms of a study, as its operator writes them in the study file."""

from __future__ import annotations

import math
import re
from collections import Counter
from collections.abc import Callable, Container, Iterable, Mapping
from contextlib import suppress
from datetime import UTC, date, datetime, time
from itertools import pairwise
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import AfterValidator, Field, ValidationError, field_validator, model_validator

from ppdm.common.basics import limits
from ppdm.common.basics.errors import InputError
from ppdm.common.basics.frozen import Frozen
from ppdm.common.basics.names import folded, unknown, unqualified
from ppdm.common.model.analysis_plan import AnalysisPlan
from ppdm.common.model.match_keys import MAX_FIELDS, MIN_FIELDS
from ppdm.common.model.study_names import (
    PartyName,
    StudyName,
    batch_name,
    check_any_name,
    check_study_name,
)

SELECTIONS = ("correlation", "none", "information-gain", "cfs", "pca", "kpca", "lda")
CLASSIFIERS = (
    *("cart", "c45", "id3", "boosted-id3"),
    *("naive-bayes", "knn", "svm", "random-forest", "logistic", "adaboost", "bagging"),
)
"""Each name is a module of mining/selection or mining/classifiers, with "_" for "-"."""
SCORECARD = "scorecard"
"""The one classifier that needs no row."""
DEFAULT_MAX_JOINT_RISK = 0.09
MIN_PEOPLE = 5
"""A figure about fewer would be a figure about particular people."""
IdMatching = Literal["exact", "number", "casefold", "digits"]
MATCHING_KEYS = ("id_matching", "match_on", "optional_parties")
"""They say who is in a study, and can be amended until something besides tokens has left."""


class MiningSettings(Frozen):
    known_classifiers: ClassVar[tuple[str, ...]] = CLASSIFIERS

    selection: str = "correlation"
    selection_threshold: Literal["auto", "mean"] | float = "auto"
    classifiers: tuple[str, ...] = Field(("cart", "c45"), min_length=1)
    class_weight: Literal["none", "balanced"] = "none"
    min_leaf: int | None = Field(None, ge=1)
    denoise: bool = True

    def leaf_size(self, training_rows: int) -> int:
        """The fewest people that a rule may rest on."""
        return self.min_leaf or max(10, -(-training_rows // 2000))

    @field_validator("selection")
    @classmethod
    def _known_selection(cls, name: str) -> str:
        if name not in SELECTIONS:
            raise unknown("selection", name, SELECTIONS)
        return name

    @field_validator("selection_threshold", mode="before")
    @classmethod
    def _usable_threshold(cls, value: Any) -> Any:
        try:
            if value in ("auto", "mean") or 0 <= float(value) < float("inf"):
                return value
        except (TypeError, ValueError):
            pass
        raise ValueError('give "auto", "mean" or a number from 0 up')

    @field_validator("classifiers")
    @classmethod
    def _known_classifiers(cls, names: tuple[str, ...]) -> tuple[str, ...]:
        for name in names:
            if name not in cls.known_classifiers:
                raise unknown("classifier", name, cls.known_classifiers)
        return tuple(dict.fromkeys(names))


class StudyConfig(MiningSettings, AnalysisPlan):
    known_classifiers: ClassVar[tuple[str, ...]] = (SCORECARD, *CLASSIFIERS)

    classifiers: tuple[str, ...] = (SCORECARD, "cart", "c45")
    """With none but the scorecard, the study is private: no row is released."""
    name: Annotated[str, AfterValidator(check_any_name)]
    label: str = Field(min_length=1, max_length=limits.MAX_NAME_LENGTH)
    parties: tuple[PartyName, ...] = Field(min_length=1, max_length=limits.MAX_PARTIES)
    sites: dict[str, tuple[PartyName, ...]] = Field(default_factory=dict)
    test_share: float = Field(0.3, gt=0, lt=1)
    id_matching: IdMatching = "exact"
    match_on: tuple[str, ...] = ()
    label_bands: int | tuple[float, ...] | None = None
    """For a numeric label: so many bands of about equal size, or the points to cut it at."""
    optional_parties: tuple[PartyName, ...] = ()
    deadline: datetime | None = None
    model_from: StudyName | None = None
    """For a batch, the study whose models score it."""
    purpose: str | None = Field(None, max_length=limits.MAX_PURPOSE_LENGTH)
    max_joint_risk: float = Field(DEFAULT_MAX_JOINT_RISK, gt=0, le=1)
    """1 is no ceiling, and makes a plain study."""

    @classmethod
    def from_file(cls, keys: Mapping[str, Any], where: str) -> Self:
        """From what an operator wrote."""
        if keys.get("model_from") is not None:
            raise InputError(
                f"{where}: model_from is gone. `ppdm-client score` applies a finished study's "
                "models to new people, and sends no row."
            )
        config, spelled = cls.checked(keys, where), dict[str, str]()
        for name in config.named_columns:  # Stored terms may have two spellings.
            if (other := spelled.setdefault(folded(name), name)) != name:
                raise InputError(
                    f"{where}: {other!r} and {name!r} are one column. Spell it one way."
                )
        return config

    @property
    def mining(self) -> MiningSettings:
        """For the classifiers that need rows."""
        settings = {name: getattr(self, name) for name in MiningSettings.model_fields}
        return MiningSettings(**settings | {"classifiers": self.row_classifiers})

    @property
    def row_classifiers(self) -> tuple[str, ...]:
        return tuple(name for name in self.classifiers if name != SCORECARD)

    @property
    def has_noisy_answers(self) -> bool:
        return SCORECARD in self.classifiers or bool(self.counted_columns)

    @property
    def takes_all_columns(self) -> bool:
        """Otherwise its noisy counts are only of those that it names."""
        return SCORECARD in self.classifiers and not self.predictors

    def predictors_among(self, names: Iterable[str], holders: Iterable[str]) -> list[str]:
        """The PARTY.COLUMNs that a model may read. A follow-up time is part of the outcome."""
        listed = set(map(folded, self.predictors))
        times = {folded(time) for party in holders if (time := self.time_at(party))}
        return [n for n in names if (folded(n) in listed if listed else folded(n) not in times)]

    @property
    def min_band(self) -> int:
        """The fewest people in a band that is named."""
        return max(self.leaf_size(training_rows=0), MIN_PEOPLE)

    def min_cell(self, people: int) -> int:
        """The fewest people in a cell that is shown: min_leaf, as the study's rules have it."""
        training = people - int(people * self.test_share) if self.row_classifiers else 0
        return max(self.leaf_size(training), self.min_band)

    @property
    def required_parties(self) -> tuple[str, ...]:
        """The study is of the people whom all of these hold."""
        return tuple(party for party in self.parties if party not in self.optional_parties)

    @property
    def seats(self) -> tuple[str, ...]:
        """Those who join: each party or, in its place, its sites."""
        return self.seats_of(*self.parties)

    def seats_of(self, *parties: str) -> tuple[str, ...]:
        return tuple(seat for party in parties for seat in self.sites.get(party, (party,)))

    def party_of(self, seat: str) -> str:
        return next((party for party, sites in self.sites.items() if seat in sites), seat)

    @property
    def cohort_parties(self) -> frozenset[str]:
        return frozenset(unqualified(name)[0] for name in self.cohort)

    @property
    def batch(self) -> str | None:
        return self.name.partition("/")[2] or None

    def for_batch(self, batch: str, deadline: datetime | None, needed: Container[str]) -> Self:
        """The terms on which the `needed` parties score a batch. It has no row and no count."""
        kept = {key: value for key, value in self if key not in AnalysisPlan.model_fields}
        return self.model_validate(
            kept
            | {"name": batch_name(self.name, batch), "model_from": self.name, "deadline": deadline}
            | {"epsilon": self.epsilon, "max_joint_risk": 1}
            | {"parties": [party for party in self.parties if party in needed]}
            | {"optional_parties": [party for party in self.optional_parties if party in needed]}
            | {"sites": {party: sites for party, sites in self.sites.items() if party in needed}}
        )

    @property
    def kind(self) -> str:
        """Its entry in the table of steps."""
        if self.batch:
            return "scoring"
        if not self.row_classifiers:
            return "private"
        return "joint" if self.max_joint_risk < 1 else "plain"

    @property
    def unbounded_notice(self) -> str | None:
        if self.kind != "plain" or len(self.parties) == 1:
            return None
        return (
            "The merged table is unbounded in this study. A max_joint_risk under 1 holds it to a "
            "ceiling."
        )

    @field_validator("match_on", "optional_parties", mode="before")
    @classmethod
    def _listed(cls, names: Any) -> Any:
        return [name.strip() for name in names.split(",")] if isinstance(names, str) else names

    @field_validator("match_on")
    @classmethod
    def _enough_fields(cls, fields: tuple[str, ...]) -> tuple[str, ...]:
        if fields and not MIN_FIELDS <= len(fields) <= MAX_FIELDS:
            raise ValueError(
                f"give from {MIN_FIELDS} to {MAX_FIELDS} fields, such as given_name, surname, "
                "birth_date and postcode. Fewer would link different people"
            )
        if len(set(map(folded, fields))) < len(fields):
            raise ValueError("a field is listed twice")
        if not all(re.fullmatch(r"\w[^=\x00-\x1f]{0,99}", field) for field in fields):
            raise ValueError("a field's name starts with a letter, is short, and has no '='")
        return fields

    @field_validator("purpose")
    @classmethod
    def _on_one_line(cls, text: str | None) -> str | None:
        """Or its second line could pass for another of the terms that a party is shown."""
        return " ".join((text or "").split()) or None

    @field_validator("label_bands", mode="wrap")
    @classmethod
    def _usable_bands(cls, given: Any, parse: Callable[[Any], Any]) -> Any:
        most = limits.MAX_LABEL_BANDS
        with suppress(ValidationError):
            bands = parse(given)
            if bands is None or (isinstance(bands, int) and 2 <= bands <= most):
                return bands
            if (
                isinstance(bands, tuple)
                and 0 < len(bands) < most
                and all(low < high for low, high in pairwise(bands))
            ):
                return bands
        raise ValueError(f"give a number of bands from 2 to {most}, or a list of rising cut points")

    @field_validator("deadline", mode="before")
    @classmethod
    def _end_of_day(cls, value: Any) -> Any:
        if isinstance(value, str) and re.fullmatch(r"\d{4}-\d\d-\d\d", value):
            value = date.fromisoformat(value)
        if isinstance(value, date) and not isinstance(value, datetime):
            return datetime.combine(value, time(23, 59, 59))
        return value

    @field_validator("deadline")
    @classmethod
    def _in_utc(cls, value: datetime | None) -> datetime | None:
        # A time with no offset is the operator's local time.
        try:
            return value and value.astimezone(UTC)
        except OverflowError:
            raise ValueError("this date is out of range") from None

    @model_validator(mode="after")
    def _batch_names_its_study(self) -> Self:
        if self.name.partition("/")[0] != self.model_from:
            check_study_name(self.name)
        return self

    @model_validator(mode="after")
    def _distinct_parties(self) -> Self:
        name, count = Counter(party.casefold() for party in self.parties).most_common(1)[0]
        if count > 1:
            raise ValueError(f"the party {name!r} is listed twice")
        return self

    @model_validator(mode="after")
    def _matchable(self) -> Self:
        for party in self.optional_parties:
            if party not in self.parties:
                raise ValueError(f"optional_parties: {unknown('party', party, self.parties)}")
        if not self.required_parties:
            raise ValueError("optional_parties must leave out a party that holds the label")
        if self.match_on and self.id_matching != "exact":
            raise ValueError("match_on stands in place of a shared ID, so leave out id_matching")
        if folded(self.label) in map(folded, self.match_on):
            raise ValueError("the label leaves as it is, so it cannot be a field of match_on")
        return self

    @model_validator(mode="after")
    def _countable(self) -> Self:
        if not self.classifiers and not self.counted_columns:
            raise ValueError(
                "classifiers is empty, so give tables, describe, odds_ratios, survival_curves or "
                "hazard_ratios to answer"
            )
        bands = self.label_bands
        if isinstance(bands, int) and self.event not in (None, *map(str, range(1, bands + 1))):
            raise ValueError(
                f"event: the label's bands are not cut yet, so give one's number, from 1 to {bands}"
            )
        if self.row_classifiers and (
            key := "sites" * bool(self.sites) or "cohort" * bool(self.cohort)
        ):
            raise ValueError(
                f"{key} needs a private study, in which no row leaves. Give classifiers = "
                '["scorecard"], or []'
            )
        if len(self.seats) > limits.MAX_PARTIES:
            raise ValueError(f"a study has at most {limits.MAX_PARTIES} parties and sites")
        self.check_against(self.label, self.parties, self.optional_parties, self.match_on)
        return self


def migrated_terms(stored: Mapping[str, Any]) -> dict[str, Any]:
    """From before format 3, when None was no ceiling, and a ceiling of 1 made a joint study."""
    ceiling = stored.get("max_joint_risk")
    return {**stored, "max_joint_risk": min(ceiling, math.nextafter(1, 0)) if ceiling else 1}
