"""Publish the merged table.

Every party knows the cells that it released, and could use them to find each person's row and read
the other parties' columns. So the table is sanitized again as a whole, and refused if a party
could still find too many people.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, replace
from hashlib import sha256
from pathlib import Path
from typing import Literal

from numpy.random import Generator
from pandas.util import hash_pandas_object
from pydantic import JsonValue

from ppdm.common.basics import progress
from ppdm.common.basics.errors import InputError, PrivacyRefusal
from ppdm.common.basics.files import replacing, write_atomically
from ppdm.common.basics.names import unqualified
from ppdm.common.data.dataset import Dataset
from ppdm.common.data.export import check_place, write_frame
from ppdm.common.data.frames import frame_from_table
from ppdm.common.data.table import Table
from ppdm.common.model.metrics import Share
from ppdm.common.model.options import Protection
from ppdm.measures.anonymity.classes import equivalence_classes
from ppdm.measures.anonymity.metrics import Anonymity, measure_anonymity
from ppdm.measures.anonymity.protected import ProtectedColumn
from ppdm.measures.anonymity.small_classes import least_crowd
from ppdm.measures.linkage.risk import Attack
from ppdm.measures.utility.loss import information_loss
from ppdm.sanitizers.base import Sanitizer
from ppdm.sanitizers.methods.groups.hierarchies import read_hierarchies
from ppdm.sanitizers.methods.groups.method import GroupMethod
from ppdm.sanitizers.methods.groups.ranges import ranges_and_sets
from ppdm.sanitizers.protection import ceiling_for, check_measurable, protect, sanitize_once
from ppdm.sanitizers.registry import sanitizer_for

DEFAULT_METHOD = "mondrian"
DEFAULT_K = 5


class PublishedSheet(Anonymity):
    """k is counted over all the features together. l and t are those of the label."""

    format: Literal[1] = 1
    method: str
    settings: dict[str, JsonValue]
    ranges: bool
    rows: int
    columns: tuple[str, ...]
    label: str | None
    information_loss: Share | None
    """Against the merged releases, which have already lost something of the originals."""
    linkage: dict[str, Share | None]
    """By party: the share of people whose row it finds by the values that it released.

    For a method that forms groups this is the most that any attack can reach.
    """
    max_risk: Share


@dataclass(frozen=True, eq=False)
class _Sanitized:
    table: Table
    """In the units of the merged table."""
    settings: dict[str, JsonValue]
    linkage: dict[str, float | None]


def sheet_path(out: Path) -> Path:
    return out.with_name(f"{out.name}.sheet.json")


def publish(
    merged: Dataset,
    protection: Protection,
    out: Path,
    *,
    ranges: bool = False,
    rng: Generator,
    admit: Callable[[bytes], None],
) -> PublishedSheet:
    """Write the table and its sheet, or nothing. `merged` has qualified column names.

    `admit` is given the table's digest just before the file appears, and may refuse it.
    """
    check_place(out, (".csv", ".parquet"))
    sanitizer = _sanitizer(protection, ranges)
    # Each column is known to some party, so none may keep its values as a sensitive column would.
    merged = replace(merged, sensitive=())
    check_measurable(merged)
    if not merged.features:
        raise InputError("The study selected no features, so there is nothing to publish.")
    ceiling = protection.max_risk
    assert ceiling is not None

    if isinstance(sanitizer, GroupMethod):
        made = _grouped(merged, sanitizer, ceiling, rng)
    else:
        made = _perturbed(merged, sanitizer, protection, ceiling, rng)
    table = made.table
    if ranges and isinstance(sanitizer, GroupMethod):
        fewest = max(sanitizer.least_size, DEFAULT_K)
        table = ranges_and_sets(merged.features, table, equivalence_classes(table), fewest)

    sheet = PublishedSheet(
        **_anonymity(merged, table, sanitizer).model_dump(),
        method=protection.method,
        settings=made.settings,
        ranges=ranges,
        rows=table.rows,
        columns=tuple(table),
        label=merged.label_name,
        information_loss=information_loss(merged.features, made.table),
        linkage=made.linkage,
        max_risk=ceiling,
    )
    progress.step("Writing the table")
    _write(merged.labelled(table).take(rng.permutation(table.rows)), sheet, out, admit)
    return sheet


def _sanitizer(protection: Protection, ranges: bool) -> Sanitizer:
    method = protection.method
    sanitizer = sanitizer_for(method, protection.settings)
    if why := sanitizer.unsafe_to_publish:
        raise PrivacyRefusal(
            f"The method {method!r} {why}, so a party could find its people and read "
            f"the others' columns. Publish with {DEFAULT_METHOD} or microaggregation."
        )
    if sanitizer.setting("quasi_identifiers"):
        raise PrivacyRefusal(
            "Every column is known to the party that released it, so all are quasi-identifiers "
            "in a published table. Leave quasi_identifiers out."
        )
    if sanitizer.setting("spread"):
        raise InputError("A published table has no room for spread. Use --ranges instead.")
    if isinstance(sanitizer, GroupMethod):
        least = least_crowd(protection.max_risk)
        return sanitizer.replace(k=sanitizer.k or max(least, DEFAULT_K)).diverse()
    if ranges:
        raise InputError(
            f"--ranges describes groups, and {method} forms none. "
            f"Use {DEFAULT_METHOD} or microaggregation, or leave --ranges out."
        )
    return sanitizer


def _grouped(merged: Dataset, method: GroupMethod, ceiling: float, rng: Generator) -> _Sanitized:
    progress.step("Forming groups")
    # Not `protect`, which would refuse a table that is already k-anonymous as unchanged.
    table = sanitize_once(merged, method, rng)[0].table
    # A party can check a mean or a range against its own cells, so assume that it finds every
    # group. The rows there are equal, so it then finds one person in each.
    found = float(equivalence_classes(table).max() + 1) / table.rows
    _refuse_over(ceiling, found, "a party", method)
    return _Sanitized(table, method.public_settings(), dict.fromkeys(_by_party(table), found))


def _perturbed(
    merged: Dataset, method: Sanitizer, protection: Protection, ceiling: float, rng: Generator
) -> _Sanitized:
    tuned_to = ceiling_for(protection.method, protection.settings, None) and ceiling
    release = protect(merged, protection.replace(max_risk=tuned_to), rng)
    # These methods can carry a trace of one party's column into another's.
    _refuse_over(ceiling, release.metrics.risk.linkage, "the parties together", method)
    table = release.disguise.invert(release.table)
    progress.step("Attacking the table with each party's columns")
    linkage = {}
    for party, names in _by_party(table).items():
        attack = Attack(merged.features.select(names), table.select(names), merged.label)
        linkage[party] = attack.risk.linkage
        _refuse_over(ceiling, linkage[party], f"the party {party!r}", method)
    return _Sanitized(table, release.metrics.settings, linkage)


def _by_party(table: Table) -> dict[str, list[str]]:
    columns = defaultdict(list)
    for name in table:
        columns[unqualified(name)[0]].append(name)
    return columns


def _refuse_over(ceiling: float, linkage: float | None, who: str, sanitizer: Sanitizer) -> None:
    if linkage is not None and linkage > ceiling + 1e-9:
        main = sanitizer.main_setting
        remedy = f"Raise {main}, or leave it out." if main else f"Publish with {DEFAULT_METHOD}."
        raise PrivacyRefusal(
            f"Nothing was published: {who} could find {linkage:.1%} of the people by the values "
            f"already released, over the ceiling of {ceiling:.0%}. {remedy}"
        )


def _anonymity(merged: Dataset, table: Table, sanitizer: Sanitizer) -> Anonymity:
    protected = []
    if merged.label is not None and merged.label_name is not None:
        trees = read_hierarchies(sanitizer.setting("hierarchies"), merged.labelled())
        protected.append(ProtectedColumn(merged.label, trees.get(merged.label_name)))
    return measure_anonymity(equivalence_classes(table), protected)


def _write(table: Table, sheet: PublishedSheet, out: Path, admit: Callable[[bytes], None]) -> None:
    # Parquet would store the categories that no row uses.
    used = {name: column.compact() for name, column in table.categories.items()}
    frame = frame_from_table(table.updated(used))
    try:
        with replacing(out, private=True) as file:
            write_frame(frame, file, out.suffix)
            admit(sha256(hash_pandas_object(frame).to_numpy().tobytes()).digest())
            write_atomically(sheet_path(out), f"{sheet.model_dump_json(indent=2)}\n".encode())
    except OSError as error:
        raise InputError(
            f"Cannot write {error.filename or out}: {error.strerror}. Choose another place."
        ) from None
