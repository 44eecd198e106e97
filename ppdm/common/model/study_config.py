"""The terms of a study, as its operator writes them in the study file."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, date, datetime, time
from itertools import pairwise
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, Field, ValidationError, field_validator, model_validator

from ppdm.common.basics import limits
from ppdm.common.basics.errors import InputError
from ppdm.common.basics.frozen import Frozen
from ppdm.common.basics.names import folded, unknown
from ppdm.common.basics.versions import Since, protocol_needed
from ppdm.common.model.analysis_plan import AnalysisPlan
from ppdm.common.model.count_answers import ROUNDING
from ppdm.common.model.match_keys import MAX_FIELDS, MIN_FIELDS

SELECTIONS = ("correlation", "none", "information-gain", "cfs", "pca", "kpca", "lda")
CLASSIFIERS = (
    *("cart", "c45", "id3", "boosted-id3"),
    *("naive-bayes", "knn", "svm", "random-forest", "logistic", "adaboost", "bagging"),
)
"""Each name is a module of mining/selection or mining/classifiers, with "_" for "-"."""
IdMatching = Literal["exact", "number", "casefold", "digits"]
MATCHING_KEYS = ("id_matching", "match_on", "optional_parties")
"""They say who is in a study, and can be amended until something besides tokens has left."""
# Values that older clients refuse, for keys that they know: the key, the value and its protocol.
_NEWER_VALUES = (("id_matching", "digits", 2),)


def check_party_name(name: str) -> str:
    if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9_-]{0,63}", name):
        raise InputError(
            f"{name[:80]!r} cannot name a party. Use up to 64 of a-z, A-Z, 0-9, '-' and '_', "
            "starting with a letter or digit."
        )
    return name


def check_study_name(name: str, what: str = "study") -> str:
    if not re.fullmatch(r"\w([\w. -]{0,62}\w)?", name):
        raise InputError(
            f"{name[:80]!r} cannot name a {what}. Use up to 64 letters, digits, spaces, '.', '-' "
            "and '_', starting and ending with a letter or digit."
        )
    return name


def batch_name(study: str, batch: str) -> str:
    """The scoring of a batch is a study too. No operator's study has a slash in its name."""
    return f"{check_study_name(study)}/{check_study_name(batch, 'batch')}"


def check_any_name(name: str) -> str:
    """A study's, or a batch's."""
    study, slash, batch = name.partition("/")
    return batch_name(study, batch) if slash else check_study_name(name)


PartyName = Annotated[str, AfterValidator(check_party_name)]
StudyName = Annotated[str, AfterValidator(lambda name: check_study_name(name))]


class MiningSettings(Frozen):
    selection: str = "correlation"
    selection_threshold: Literal["auto", "mean"] | float = "auto"
    classifiers: tuple[str, ...] = Field(("cart", "c45"), min_length=1)
    class_weight: Literal["none", "balanced"] = "none"
    min_leaf: int | None = Field(None, ge=1)
    denoise: Annotated[bool, Since(2)] = True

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
            if name not in CLASSIFIERS:
                raise unknown("classifier", name, CLASSIFIERS)
        return tuple(dict.fromkeys(names))


class StudyConfig(MiningSettings, AnalysisPlan):
    classifiers: tuple[str, ...] = ("cart", "c45")
    """With none, the study answers from counts alone, and no row is released."""
    name: Annotated[str, AfterValidator(check_any_name)]
    label: str = Field(min_length=1, max_length=limits.MAX_NAME_LENGTH)
    parties: tuple[PartyName, ...] = Field(min_length=1, max_length=limits.MAX_PARTIES)
    test_share: float = Field(0.3, gt=0, lt=1)
    id_matching: IdMatching = "exact"
    match_on: Annotated[tuple[str, ...], Since(2, needed=True)] = ()
    label_bands: Annotated[int | tuple[float, ...] | None, Since(2, needed=True)] = None
    """For a numeric label: so many bands of about equal size, or the points to cut it at."""
    optional_parties: Annotated[tuple[PartyName, ...], Since(2, needed=True)] = ()
    deadline: datetime | None = None
    model_from: StudyName | None = None
    purpose: Annotated[str | None, Since(2)] = Field(None, max_length=limits.MAX_PURPOSE_LENGTH)
    max_joint_risk: Annotated[float | None, Since(2, needed=True)] = Field(None, gt=0, le=1)

    @property
    def min_band(self) -> int:
        """The fewest people in a band that is named."""
        return max(self.leaf_size(training_rows=0), ROUNDING)

    def min_cell(self, people: int) -> int:
        """The fewest people in a cell that is shown: min_leaf, as the study's rules have it."""
        training = people - int(people * self.test_share) if self.classifiers else 0
        return max(self.leaf_size(training), self.min_band)

    @property
    def required_parties(self) -> tuple[str, ...]:
        """The study is of the people whom all of these hold."""
        return tuple(party for party in self.parties if party not in self.optional_parties)

    @property
    def batch(self) -> str | None:
        return self.name.partition("/")[2] or None

    def for_batch(self, batch: str, deadline: datetime | None) -> Self:
        """The terms on which this study's models score a batch. No row leaves, to be bounded."""
        name = batch_name(self.name, batch)
        return self.replace(name=name, model_from=self.name, deadline=deadline, max_joint_risk=None)

    @property
    def kind(self) -> str:
        """Its entry in the table of steps."""
        if self.batch:
            return "scoring"
        if not self.classifiers:
            return "counts"
        return "model_from" if self.model_from else "joint" if self.max_joint_risk else "plain"

    @property
    def unbounded_notice(self) -> str | None:
        if self.kind not in ("plain", "model_from") or len(self.parties) == 1:
            return None
        if self.model_from:  # Even if the earlier study had a joint ceiling.
            return "The merged table is unbounded in this study. `ppdm-client score` sends no row."
        return "The merged table is unbounded in this study. max_joint_risk holds it to a ceiling."

    @property
    def protocol(self) -> int:
        """The oldest protocol in which a party can take part."""
        newer_values = (since for key, value, since in _NEWER_VALUES if getattr(self, key) == value)
        return max([protocol_needed(self), 2 if self.batch else 1, *newer_values])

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
    def _one_kind(self) -> Self:
        if self.model_from and self.max_joint_risk:
            raise ValueError(
                "model_from releases the earlier study's columns, and cannot hold them to "
                "max_joint_risk. `ppdm-client score` applies a model and releases nothing"
            )
        return self

    @model_validator(mode="after")
    def _countable(self) -> Self:
        if not self.classifiers and not self.counted_columns:
            raise ValueError("classifiers is empty, so give tables or odds_ratios to answer")
        if self.counted_columns and self.model_from and not self.batch:
            raise ValueError("a study with model_from counts no tables and no odds_ratios")
        self.check_against(self.label, self.parties, self.optional_parties, self.match_on)
        return self
