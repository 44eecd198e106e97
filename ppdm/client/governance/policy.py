"""The site policy: what it says, and each of its rules. policy_files.py finds and reads it.

Whatever sends something about people goes through a `Policy`. A study does so in enforcement.py.
"""

from __future__ import annotations

import math
import re
from collections.abc import Collection, Iterable, Mapping
from typing import Annotated, Any

from pydantic import Field, StrictBool

from ppdm.common.basics.errors import PrivacyRefusal
from ppdm.common.basics.frozen import Frozen
from ppdm.common.basics.names import folded, quoted
from ppdm.common.model.metrics import PartyMetrics
from ppdm.common.model.options import DEFAULT_LIMITS, DEFAULT_METHOD, PartyOptions
from ppdm.common.model.study_config import StudyConfig

Limit = Annotated[float, Field(gt=0, le=1, strict=True)]
Count = Annotated[int, Field(ge=0, strict=True)]

Epsilon = Annotated[float, Field(gt=0, strict=True)]
DEFAULT_MAX_SCORINGS = 24
"""Of one person, for another party: monthly for two years."""
_ROW_LIMITS = ("max_risk", "max_disclosure", "max_joint_risk")
_LIMITS = (*_ROW_LIMITS, "max_epsilon", "max_total_epsilon")
# --per-person makes COL_HOW out of COL.
_SUMMARIES = ("", "sum", "mean", "min", "max", "count", "distinct", "first", "last")


class BeyondPolicy(PrivacyRefusal):
    pass


class Policy(Frozen):
    """The limits in force. A key at its default forbids nothing."""

    max_risk: Limit | None = None
    max_joint_risk: Limit | None = None
    max_disclosure: Limit | None = None
    max_epsilon: Epsilon | None = None
    max_total_epsilon: Epsilon | None = None
    min_leaf: Count | None = None
    methods: tuple[str, ...] | None = None
    never_release: tuple[str, ...] = ()
    sensitive: tuple[str, ...] = ()
    min_people: Count | None = None
    allow_publish: StrictBool = True
    allow_share_units: StrictBool = True
    exclude_ids: tuple[str, ...] = ()
    """The opt-out lists, by absolute path."""
    max_scorings_per_person: Count | None = None
    retention_days: Annotated[int, Field(ge=0, le=1_000_000, strict=True)] | None = None

    def for_others(self) -> Policy:
        """Each prediction that goes to another party is another look at the person."""
        most = self.max_scorings_per_person
        return self.replace(max_scorings_per_person=DEFAULT_MAX_SCORINGS if most is None else most)

    def barred(self, columns: Iterable[str]) -> list[str]:
        return named(columns, self.never_release)

    def marked(self, columns: Iterable[str]) -> list[str]:
        return named(columns, self.sensitive)

    def tightened(
        self, options: PartyOptions, columns: Collection[str] = (), label: str | None = None
    ) -> PartyOptions:
        """The options that a table with these columns is released under."""
        given = options.given()
        if options.max_disclosure is None:
            given.pop("max_disclosure", None)
        changes = self.held(given)
        for name in _LIMITS:
            limit = getattr(self, name)
            if name not in given and limit is not None and limit <= DEFAULT_LIMITS[name]:
                changes[name] = limit
        if "method" not in given and self.methods and DEFAULT_METHOD not in self.methods:
            changes["method"] = next((m for m in self.methods if m != "none"), DEFAULT_METHOD)
        if marked := self.marked(columns):
            changes["sensitive"] = tuple(dict.fromkeys([*options.sensitive, *marked]))
        if barred := [name for name in self.barred(columns) if name != label]:
            changes["drop"] = tuple(dict.fromkeys([*options.drop, *barred]))
        return options.replace(**changes)

    def held(self, limits: Mapping[str, Any]) -> dict[str, Any]:
        """The same options, with each limit that is looser than the policy's brought down to it."""
        return dict(limits) | {name: getattr(self, name) for name in self._looser(limits)}

    def check_options(self, options: PartyOptions) -> None:
        """Refuse what was asked for in so many words."""
        for name in self._looser(options.given()):
            raise self.refusal(name, f"--{name.replace('_', '-')} asks for more")
        self.check_method(self.tightened(options).method)
        if kept := self.barred(name for name in options.keep if name != options.id):
            raise self.refusal("never_release", f"--keep asks for {quoted(kept)}")
        if options.share_units and not self.allow_share_units:
            raise self.refusal("allow_share_units", "--share-units is given")
        if options.allow_publish:
            self.check_publishing()

    def check_method(self, method: str) -> None:
        if self.methods is not None and method not in self.methods:
            raise self.refusal("methods", f"the method is {method}")

    def check_publishing(self) -> None:
        if not self.allow_publish:
            raise self.refusal("allow_publish", "this would consent to publishing")

    def check_repeating(self) -> None:
        """Each limit is measured on one copy, and two can be averaged."""
        for name in _ROW_LIMITS:
            if getattr(self, name) is not None:
                raise self.refusal(name, "--allow-repeat-release would let two copies exceed it")

    def check_study(self, config: StudyConfig) -> None:
        if config.row_classifiers and config.max_joint_risk > (self.max_joint_risk or 1):
            is_joint = config.kind == "joint"
            fact = f"allows {config.max_joint_risk:g}" if is_joint else "is not a joint study"
            raise self.refusal("max_joint_risk", f"{config.name!r} {fact}")
        if config.epsilon > (self.max_epsilon or math.inf):
            raise self.refusal("max_epsilon", f"{config.name!r} has epsilon {config.epsilon:g}")
        if config.row_classifiers and config.leaf_size(0) < (self.min_leaf or 0):
            raise self.refusal("min_leaf", f"{config.name!r} has min_leaf {config.leaf_size(0)}")

    def check_columns(self, leaving: Iterable[str]) -> None:
        """For columns that cannot simply be left out: a label, or those of a model or a release."""
        if barred := self.barred(leaving):
            raise self.refusal("never_release", f"the study needs {quoted(barred)}")

    def check_people(self, people: int) -> None:
        if self.min_people is not None and people < self.min_people:
            raise self.refusal("min_people", f"the study would have at most {people:,}")

    def check_measures(self, metrics: PartyMetrics) -> None:
        """What was measured on the very release that is to leave."""
        self.check_method(metrics.method)
        disclosure = metrics.risk.disclosure or 0.0
        for name, measured in (("max_risk", metrics.risk.highest), ("max_disclosure", disclosure)):
            if (limit := getattr(self, name)) is not None and measured > limit:
                raise self.refusal(name, f"the release measures {measured:.3f}")

    def refusal(self, key: str, fact: str) -> BeyondPolicy:
        return BeyondPolicy(
            f"The site policy has {key} = {in_toml(getattr(self, key))}, and {fact}, so it was "
            "not sent. `ppdm-client policy` shows the limits, and the file that sets each."
        )

    def _looser(self, given: Mapping[str, Any]) -> list[str]:
        asked = {name: given[name] for name in _LIMITS if given.get(name) is not None}
        if given.get("max_risk", 0) is None:  # No ceiling at all.
            asked["max_risk"] = math.inf
        return [name for name in asked if asked[name] > (getattr(self, name) or math.inf)]


def in_toml(value: object) -> str:
    if isinstance(value, tuple | list):
        return f"[{', '.join(map(in_toml, value))}]"
    return f'"{value}"' if isinstance(value, str) else str(value).lower()


def named(columns: Iterable[str], listed: Iterable[str]) -> list[str]:
    """One column may be "HIV status" or "hiv_status", so only letters and digits count."""
    names = {_letters(name) + summary for name in listed for summary in _SUMMARIES}
    return [column for column in columns if _letters(column) in names]


def _letters(name: str) -> str:
    return re.sub(r"[\W_]", "", folded(name)) or name
