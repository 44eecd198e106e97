"""What a party chooses: how its file is read, which columns leave, and how they are protected."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import Field, PositiveInt, field_validator

from ppdm.common.basics.frozen import Frozen
from ppdm.common.basics.names import folded

DEFAULT_METHOD = "controlled-noise"
DEFAULT_MAX_RISK = 0.2
SUBGROUP_FACTOR = 2
"""A class or category may be linked at so many times a ceiling."""
DEFAULT_MAX_DISCLOSURE = 0.5
STUDY_LIMITS = {
    "max_joint_risk": 0.09,
    "max_epsilon": 4.0,
    "max_total_epsilon": 16.0,
    "min_leaf": 5,
}
"""What a party accepts of a study's terms, unless it says otherwise."""
DEFAULT_LIMITS = {
    "max_risk": DEFAULT_MAX_RISK,
    "max_hiding_failure": 1.0,
    "max_disclosure": DEFAULT_MAX_DISCLOSURE,
    **{name: limit for name, limit in STUDY_LIMITS.items() if name != "min_leaf"},
}
"""The options that are limits, with what each allows when it is not given."""

Ceiling = Annotated[float, Field(gt=0, le=1)] | None
"""None is no ceiling. No flag or config can say it: it comes from `ceiling_for` alone."""


class ReaderOptions(Frozen):
    """Each overrides something that the reader otherwise finds by itself."""

    sheet: str | None = None
    encoding: str | None = None
    delimiter: str | None = None
    decimal: str | None = None
    thousands: str | None = None
    header_row: int | None = Field(None, ge=0)
    missing: tuple[str, ...] = ()
    date_format: str | None = None
    skip_lines: tuple[PositiveInt, ...] = ()
    last_row: PositiveInt | None = None
    table: str | None = None
    query: str | None = None
    per_person: tuple[str, ...] = ()
    """Each is COL=HOW."""

    @field_validator("skip_lines", mode="before")
    @classmethod
    def _listed_lines(cls, given: Any) -> Any:
        if isinstance(given, str):
            return given.replace(",", " ").split()
        return [given] if isinstance(given, int) else given

    @field_validator("per_person", mode="before")
    @classmethod
    def _listed_summaries(cls, given: Any) -> Any:
        if not isinstance(given, Mapping):
            return [given] if isinstance(given, str) else given
        return [
            f"{column}={how}"
            for column, hows in given.items()
            for how in (hows if isinstance(hows, list | tuple | set) else [hows])
        ]

    @property
    def summaries(self) -> list[tuple[str, str]]:
        """The column and the HOW of each --per-person."""
        pairs = (each.rpartition("=") for each in self.per_person)
        return [(column.strip(), how.strip().lower()) for column, _, how in pairs]

    def with_summaries(self, columns: Iterable[str]) -> tuple[str, ...]:
        """What protects a column also protects all that --per-person makes from it."""
        names = list(columns)
        sources = set(map(folded, names))
        names += [f"{column}_{how}" for column, how in self.summaries if folded(column) in sources]
        return tuple(dict.fromkeys(names))


class ColumnRoles(Frozen):
    """Column names as the user typed them."""

    id: str | None = None
    label: str | None = None
    numeric_label: bool = False
    """It is read as any number is, and each value then has one spelling."""
    keep: tuple[str, ...] = ()
    drop: tuple[str, ...] = ()
    categorical: tuple[str, ...] = ()
    sensitive: tuple[str, ...] = ()


class Protection(Frozen):
    method: str = DEFAULT_METHOD
    settings: dict[str, Any] = Field(default_factory=dict)
    """The method's own settings. Those from the command line are still text."""
    max_risk: Ceiling = DEFAULT_MAX_RISK
    max_hiding_failure: float | None = Field(None, ge=0, le=1)
    max_disclosure: float | None = Field(None, gt=0, le=1)
    """None is DEFAULT_MAX_DISCLOSURE, which only an experiment without a ceiling may exceed."""


class PartyOptions(ReaderOptions):
    """The party options of the command line and of --config. Only what was given is set."""

    id: str | None = None
    match: tuple[str, ...] = ()
    """Each is FIELD=COL."""
    keep: tuple[str, ...] = ()
    drop: tuple[str, ...] = ()
    categorical: tuple[str, ...] = ()
    sensitive: tuple[str, ...] = ()
    method: str = DEFAULT_METHOD
    settings: dict[str, Any] = Field(default_factory=dict)
    max_risk: Ceiling = DEFAULT_MAX_RISK
    max_hiding_failure: float | None = Field(None, ge=0, le=1)
    max_disclosure: float | None = Field(None, gt=0, le=1)
    max_joint_risk: float = Field(STUDY_LIMITS["max_joint_risk"], gt=0, le=1)
    max_epsilon: float = Field(STUDY_LIMITS["max_epsilon"], gt=0)
    max_total_epsilon: float = Field(STUDY_LIMITS["max_total_epsilon"], gt=0)
    min_leaf: int = Field(int(STUDY_LIMITS["min_leaf"]), ge=1)
    share_units: bool = False
    allow_publish: bool = False
    no_audit: bool = False
    shared_secret: Path | None = None

    @field_validator("match", mode="before")
    @classmethod
    def _listed_fields(cls, given: Any) -> Any:
        if isinstance(given, Mapping):
            return [f"{field}={column}" for field, column in given.items()]
        return [given] if isinstance(given, str) else given

    @field_validator("match")
    @classmethod
    def _are_pairs(cls, given: tuple[str, ...]) -> tuple[str, ...]:
        if not all(part.strip() for pair in given for part in pair.partition("=")):
            raise ValueError("give FIELD=COL, such as surname=last_name")
        return given

    @property
    def match_pairs(self) -> list[tuple[str, str]]:
        pairs = (each.partition("=") for each in self.match)
        return [(field.strip(), column.strip()) for field, _, column in pairs]

    @property
    def reader(self) -> ReaderOptions:
        return ReaderOptions(**self.model_dump(include=set(ReaderOptions.model_fields)))

    def roles(self, label: str | None, *, numeric_label: bool = False) -> ColumnRoles:
        """A column under --match is left out, also where nothing is matched, as in a preview."""
        roles = ColumnRoles(
            label=label,
            numeric_label=numeric_label,
            **self.model_dump(include=set(ColumnRoles.model_fields)),
        )
        return roles.replace(drop=(*self.drop, *(column for _, column in self.match_pairs)))

    @property
    def protection(self) -> Protection:
        return Protection(**self.model_dump(include=set(Protection.model_fields)))

    def given(self) -> dict[str, Any]:
        return self.model_dump(mode="json", exclude_unset=True)

    def over(self, earlier: Mapping[str, Any]) -> Self:
        """These options, with earlier ones standing in where none is given."""
        given = self.given()
        if given.get("method") not in (None, earlier.get("method", DEFAULT_METHOD)):
            given.setdefault("settings", {})
        elif "settings" in given:
            given["settings"] = earlier.get("settings", {}) | given["settings"]
        for accumulating in ("drop", "sensitive"):  # Leaving one out must never expose more.
            if accumulating in given:
                names = [*earlier.get(accumulating, ()), *given[accumulating]]
                given[accumulating] = list(dict.fromkeys(names))
        return self.checked({**earlier, **given}, "The party options")
