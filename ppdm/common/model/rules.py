"""A tree as sentences: one rule for each leaf, with one condition for each column on its path."""

from __future__ import annotations

import math
import re
from bisect import bisect_left
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from datetime import datetime, timedelta
from decimal import ROUND_FLOOR, Context
from typing import NamedTuple

from ppdm.common.basics.text import printable
from ppdm.common.data.split import unweighted
from ppdm.common.data.table import Floats
from ppdm.common.model.tree import Feature, Split, Tree

RARE_VALUES = "(rare values)"
DENOISED_AND_CORRECTED = "grown with the known noise allowed for"
DENOISED = f"{DENOISED_AND_CORRECTED}, so its class shares are estimates"
"""The `variant` of a tree whose class shares were not counted on the released rows."""
_UNEVEN = 0.4
_MIN_DIGITS = 4
_SHORT_DIGITS = 7
_SURE_DIGITS = 14
_MAX_TIDIED = 1e12
_SHORT_LIST = 6
MAX_NAMES = 8
"""Of the categories that a brief condition lists."""
_EPOCH = datetime(1970, 1, 1)


@dataclass(frozen=True)
class Rule:
    leaf: int
    conditions: tuple[str, ...]
    predicted: str
    people: int
    confidence: float
    """The predicted class's share of the leaf's weight."""
    is_risk: bool = False
    """`predicted` is the event, however unlikely, and `confidence` is its risk."""

    @property
    def premise(self) -> str:
        alone = len(self.conditions) == 1
        parts = (
            f"({c})" if c.endswith(" or missing") and not alone else c for c in self.conditions
        )
        return " AND ".join(parts)

    def __str__(self) -> str:
        opening = f"IF {self.premise} THEN" if self.conditions else "ALWAYS"
        name = printable(self.predicted)
        if not self.people:
            return f"{opening} {'no known risk' if self.is_risk else name} (nobody)"
        people = "1 person" if self.people == 1 else f"{self.people:,} people"
        share = ">99%" if 0.995 <= self.confidence < 1 else f"{self.confidence:.0%}"
        if self.is_risk:
            share = "<1%" if 0 < self.confidence <= 0.005 else share
            return f"{opening} {share} risk of {name} ({people})"
        return f"{opening} {name} ({people}, {share})"


def risks_of(tree: Tree, event: str) -> Floats:
    """At each node, without class weights."""
    return unweighted(tree.node_probabilities(), tree.class_weights)[:, tree.classes.index(event)]


def uneven_event(tree: Tree, event: str | None = None) -> str | None:
    """Where one of two classes is much the rarer, nearly every rule would name the other.

    Rules then give the risk of the event, which by default is the rarer class.
    """
    shares = {name: risks_of(tree, name)[0] for name in tree.classes[:2]}
    if len(tree.classes) != 2 or min(shares.values()) >= _UNEVEN:
        return None
    return event if event in shares else min(shares, key=shares.__getitem__)


def rules_of(
    tree: Tree,
    *,
    all_listed: bool = False,
    with_inner_nodes: bool = False,
    brief: bool = False,
    min_people: float = 0,
    event: str | None = None,
) -> list[Rule]:
    """Depth first. With `all_listed`, the features list every category that there is.

    With an `event`, each rule gives its risk.
    """
    risks = None if event is None else risks_of(tree, event)
    writer, rules = _Writer(tree, all_listed, brief), []
    pending: list[tuple[int, dict[int, tuple[_Allowed, str]]]] = [(0, {})]
    while pending:
        index, path = pending.pop()
        if (node := tree.nodes[index]).people < min_people:
            continue
        if split := node.split:
            before = path[split.feature][0] if split.feature in path else _Allowed()
            for branch, child in reversed(list(enumerate(split.children))):
                allowed = before & _allowed(tree.features[split.feature], split, branch)
                text = writer.condition(split.feature, allowed)
                pending.append((child, {**path, split.feature: (allowed, text)}))
        if with_inner_nodes or not split:
            conditions = tuple(text for _, text in path.values())
            predicted, share = tree.classes[node.predicted], max(node.weights) / sum(node.weights)
            if event is not None and risks is not None:
                predicted, share = event, float(risks[index])
            rules.append(Rule(index, conditions, predicted, node.people, share, risks is not None))
    return rules


def branch_texts(tree: Tree) -> Callable[[int], list[str]]:
    """For a node, the brief condition of each of its children by itself."""
    writer = _Writer(tree, all_listed=False, brief=True)

    def texts(node_index: int) -> list[str]:
        split = tree.nodes[node_index].split
        if split is None:
            return []
        feature = tree.features[split.feature]
        return [
            writer.condition(split.feature, _allowed(feature, split, branch))
            for branch in range(len(split.children))
        ]

    return texts


class _Allowed(NamedTuple):
    """What may pass in one column: numbers in (low, high], some codes, and missing values."""

    low: float = -math.inf
    high: float = math.inf
    codes: frozenset[int] = frozenset()
    all_but: bool = True
    """`codes` are the ones that may not pass."""
    missing: bool = True

    def __and__(self, other: _Allowed) -> _Allowed:
        if self.all_but:
            codes = self.codes | other.codes if other.all_but else other.codes - self.codes
        else:
            codes = self.codes - other.codes if other.all_but else self.codes & other.codes
        low, high = max(self.low, other.low), min(self.high, other.high)
        return _Allowed(
            low, high, codes, self.all_but and other.all_but, self.missing and other.missing
        )


def _allowed(feature: Feature, split: Split, branch: int) -> _Allowed:
    missing = branch == split.missing
    if feature.kind != "category":
        cut = _cut(feature, split)
        return _Allowed(low=cut, missing=missing) if branch else _Allowed(high=cut, missing=missing)
    if branch != split.other:
        return _Allowed(codes=frozenset(split.groups[branch]), all_but=False, missing=missing)
    elsewhere = (group for place, group in enumerate(split.groups) if place != branch)
    return _Allowed(codes=frozenset().union(*elsewhere), missing=missing)


def _cut(feature: Feature, split: Split) -> float:
    cut = split.percentile if feature.units == "hidden" else split.threshold
    return math.inf if cut is None or split.on_gap else cut


class _Writer:
    def __init__(self, tree: Tree, all_listed: bool, brief: bool) -> None:
        self.tree, self.all_listed, self.brief = tree, all_listed, brief
        self.cuts: dict[int, list[float]] = {}
        self.bounds: dict[tuple[int, float], str] = {}

    def condition(self, index: int, allowed: _Allowed) -> str:
        feature = self.tree.features[index]
        name = printable(feature.name)
        if feature.kind == "category":
            text = self._among(feature, name, allowed)
        else:
            text = self._between(index, name, allowed)
        if text is None:
            return f"{name} is missing" if allowed.missing else f"{name} is in {{}}"
        return f"{text} or missing" if allowed.missing and feature.has_gaps else text

    def _between(self, index: int, name: str, allowed: _Allowed) -> str | None:
        """None where no known value passes, as in `_among`."""
        if allowed.low >= allowed.high:
            return None
        feature = self.tree.features[index]
        bounds = [cut if math.isfinite(cut) else None for cut in (allowed.low, allowed.high)]
        for *around, value in feature.single_values:
            if around == bounds != [None, None] and float(f"{value:.{_SHORT_DIGITS}g}") == value:
                return f"{name} = {repr(value + 0.0).removesuffix('.0')}"
        low, high = (
            self._bound(index, cut) if math.isfinite(cut) else None
            for cut in (allowed.low, allowed.high)
        )
        if low and high:
            return f"{low} < {name} <= {high}"
        if low or high:
            return f"{name} > {low}" if low else f"{name} <= {high}"
        return f"{name} is known"

    def _among(self, feature: Feature, name: str, allowed: _Allowed) -> str | None:
        codes, all_but = allowed.codes, allowed.all_but
        if all_but and not codes:
            return f"{name} is known"
        # Where no category is left unlisted, the others may make the plainer list.
        if self.all_listed or feature.pooled is not None:
            others = frozenset(range(len(feature.categories))) - codes
            passing, failing = (others, codes) if all_but else (codes, others)
            if len(passing) <= max(len(failing), _SHORT_LIST):
                codes, all_but = passing, False
            elif failing and feature.pooled is not None:  # Which holds every new category too.
                codes, all_but = failing, True
        if not codes:
            return None
        names = _names(feature, codes)
        if len(names) == 1:
            return f"{name} {'!=' if all_but else '='} {names[0]}"
        if self.brief and len(names) > MAX_NAMES:
            names[_SHORT_LIST:] = [f"... {len(names) - _SHORT_LIST:,} more"]
        return f"{name} {'not in' if all_but else 'in'} {{{', '.join(names)}}}"

    def _bound(self, index: int, cut: float) -> str:
        if (index, cut) not in self.bounds:
            self.bounds[index, cut] = self._written(index, cut)
        return self.bounds[index, cut]

    def _written(self, index: int, cut: float) -> str:
        feature = self.tree.features[index]
        if index not in self.cuts:
            splits = (node.split for node in self.tree.nodes)
            used = {_cut(feature, split) for split in splits if split and split.feature == index}
            self.cuts[index] = [-math.inf, *sorted(used), math.inf]
        cuts = self.cuts[index]
        place = bisect_left(cuts, cut)
        before, after = cuts[place - 1], cuts[place + 1]

        def is_near(shown: float) -> bool:
            return abs(shown - cut) <= min(cut - before, after - cut) / 4

        if feature.units == "hidden":
            return _percentile(cut, is_near)
        is_date = feature.kind == "date" and feature.units == "real"
        return (is_date and _date(cut, before, after)) or _number(cut, is_near)


def _names(feature: Feature, codes: Iterable[int]) -> list[str]:
    members = [feature.categories[code] for code in codes]
    names = [
        _quoted(name)
        for name in sorted((name for names in members for name in names), key=_naturally)
    ]
    return names if all(members) else [*names, RARE_VALUES]


def _naturally(name: str) -> str:
    """So that category 5 comes before category 13."""
    return re.sub(r"[0-9]+", lambda digits: digits[0].zfill(12), name)


def _quoted(name: str) -> str:
    """In quotes only where it could be read as part of the rule."""
    marks = (",", "{", "}", '"', " AND ", " THEN ", " or missing", RARE_VALUES)
    plain = name and name == name.strip() and not any(mark in name for mark in marks)
    return printable(name if plain else '"' + name.replace('"', '""') + '"')


def _number(cut: float, is_near: Callable[[float], bool]) -> str:
    """Few digits, rounded down, so that a value with no more decimals keeps its side of the cut."""
    if abs(cut) >= _MAX_TIDIED:
        return repr(cut).removesuffix(".0")
    tidy = float(
        f"{cut:.{_SURE_DIGITS}g}"
    )  # Without what undoing a disguise left in the last bits.
    is_short = float(f"{cut:.{_SHORT_DIGITS}g}") == tidy
    for digits in range(_SHORT_DIGITS if is_short else _MIN_DIGITS, 17):
        exact = repr(tidy if digits <= _SURE_DIGITS else cut)
        shown = float(Context(digits, ROUND_FLOOR).create_decimal(exact))
        same_side = (math.floor(shown), math.ceil(shown)) == (math.floor(tidy), math.ceil(tidy))
        if same_side and is_near(shown):
            return repr(shown + 0.0).removesuffix(".0")
    return repr(cut).removesuffix(".0")


def _percentile(cut: float, is_near: Callable[[float], bool]) -> str:
    rounded = (round(cut, decimals) for decimals in range(12))
    shown = next((value for value in rounded if 0 < value < 100 and is_near(value)), cut)
    digits = f"{shown:.12f}".rstrip("0").removesuffix(".")
    endings = {} if 10 < shown < 14 and not shown % 1 else {"1": "st", "2": "nd", "3": "rd"}
    return f"{digits}{endings.get(digits[-1], 'th')} percentile"


def _date(cut: float, before: float, after: float) -> str | None:
    """The last day that passes, with the time if another cut falls on it. None past year 9999."""
    try:
        moment = _EPOCH + timedelta(days=cut)
    except OverflowError:
        return None
    if before < math.floor(cut) and after >= math.floor(cut) + 1:
        return moment.date().isoformat()
    seconds = min(cut - before, after - cut) * 86_400
    return moment.isoformat(" ", "seconds" if seconds >= 1 else "microseconds")
