"""ppdm anonymize: one file in, one sanitized file out, with the page of its figures beside it."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.random import Generator

from ppdm.client.governance.copies import Copy
from ppdm.client.results.previewing import read_releasable
from ppdm.common.basics import progress
from ppdm.common.basics.errors import InputError
from ppdm.common.basics.files import replacing, sha256_of, write_atomically
from ppdm.common.basics.locations import Location, file_of
from ppdm.common.basics.names import quoted
from ppdm.common.data.dataset import Dataset
from ppdm.common.data.disguise import RARE, Disguise
from ppdm.common.data.export import check_place, check_size, write_frame
from ppdm.common.data.frames import frame_from_table
from ppdm.common.data.table import MISSING, Categories, Floats, Table
from ppdm.common.model.options import PartyOptions, Protection
from ppdm.common.model.release import Release
from ppdm.measures.anonymity.small_classes import with_small_classes_pooled
from ppdm.report.page_contents import preview_page
from ppdm.report.preview import Preview, preview_of
from ppdm.sanitizers.base import Sanitizer
from ppdm.sanitizers.methods.additive_noise import Noise
from ppdm.sanitizers.protection import check_raised_columns, protect
from ppdm.sanitizers.registry import sanitizer_for

_SUFFIXES = (".csv", ".parquet", ".xlsx")
_LARGEST_WHOLE = 2**53


def page_path(out: Path) -> Path:
    return out.with_name(f"{out.name}.preview.html")


def anonymize_file(
    path: Location,
    options: PartyOptions,
    label: str | None,
    out: Path,
    seed: int | None,
    home: Path,
) -> Preview:
    """Write the table and its page, or neither."""
    check_place(out, _SUFFIXES)
    source = file_of(path)
    for written in (out, page_path(out)):
        if written.exists() and source and source.exists() and written.samefile(source):
            raise InputError(f"Writing {written} would replace the input. Choose another --out.")
    if seed is not None and seed < 0:
        raise InputError("--seed takes a whole number from 0 up.")
    dataset, options, policy = read_releasable(path, options, label, home)
    sanitizer = sanitizer_for(options.method, options.settings)
    if not dataset.features:
        raise InputError("No column is left besides the label. Check --keep and --drop.")
    if sanitizer.setting("spread"):
        raise InputError("A plain table has no room for spread. Leave that setting out.")
    check_raised_columns(dataset, sanitizer)
    check_size(out, dataset.rows, len(dataset.labelled()))
    policy.check_people(dataset.rows)

    dataset = with_small_classes_pooled(dataset, options.max_risk)
    copy = Copy.of(home, dataset, options.protection, seed)
    rng = copy.rng
    release = _protected(dataset, sanitizer, options.protection, rng)
    policy.check_measures(release.metrics)
    table = _in_whole_days(dataset.features, release.table)
    if isinstance(sanitizer, Noise):  # Redrawing would break up another method's groups.
        table = _without_pooled(dataset.features, table, rng)
    preview = preview_of(
        dataset,
        replace(release, table=table, disguise=Disguise()),
        max_hiding_failure=options.max_hiding_failure,
    ).replace(written_to=out.name)

    progress.step("Writing the table")
    frame = _frame(dataset, dataset.labelled(table).take(rng.permutation(table.rows)))
    try:
        with replacing(out, private=True) as file:
            write_frame(frame, file, out.suffix)
            file.flush()
            copy.log(out, release.metrics, sha256_of(Path(file.name)))
            write_atomically(page_path(out), preview_page(preview).encode(), private=True)
    except OSError as error:
        raise InputError(f"Cannot write {out}: {error.strerror}. Choose another place.") from None
    if seed is not None:
        progress.warn("Whoever knows or guesses --seed can undo the noise and the shuffle.")
    return preview


def _protected(
    dataset: Dataset, sanitizer: Sanitizer, protection: Protection, rng: Generator
) -> Release:
    """A k that meets the ceiling's linkage is a floor, as a larger one keeps its promise too.

    Nobody can foresee which k the other measures need. Any other setting runs as it is given.
    """
    k = sanitizer.main_value if sanitizer.forms_groups else None
    is_floor = k is not None and k * (protection.max_risk or 1) >= 1
    release = protect(
        dataset, protection, rng, disguised=False, at_least={"k": k} if is_floor else None
    )
    if is_floor and (used := release.metrics.settings["k"]) != k:
        progress.warn(f"k={k} gave away more than the limits allow, so it was raised to {used}.")
    return release


def _in_whole_days(original: Table, released: Table) -> Table:
    """A date that had no time of day gets none from noise or from a group's mean."""
    return released.updated(
        {
            name: column.with_values(np.rint(released.numbers[name].values))
            for name, column in original.numbers.items()
            if column.is_date and _is_whole(column.values)
        }
    )


def _without_pooled(original: Table, released: Table, rng: Generator) -> Table:
    """Each "(rare)", which no column could hold, becomes a random other cell of its column.

    This reads nothing but the release, so it can give no more away.
    """
    redrawn: dict[str, Categories] = {}
    for name, column in released.categories.items():
        if RARE in column.names and RARE not in original.categories[name].names:
            pooled, codes = column.codes == column.names.index(RARE), column.codes.copy()
            others = codes[~pooled & ~column.missing]
            codes[pooled] = rng.choice(others, pooled.sum()) if len(others) else MISSING
            redrawn[name] = column.with_codes(codes)
            if pooled.mean() > 0.1:
                progress.warn(
                    f"{pooled.mean():.0%} of the cells of {name!r} hold a category too rare to "
                    "write, so little of it is true. Coarsen the column, or drop it."
                )
    if redrawn:
        progress.note(f"Categories too rare to write were replaced in {quoted(redrawn)}.")
    return released.updated(redrawn)


def _frame(dataset: Dataset, table: Table) -> pd.DataFrame:
    """In the file's order of columns, with whole numbers as integers."""
    # Parquet would store the categories that no row uses.
    table = table.updated({name: column.compact() for name, column in table.categories.items()})
    frame = frame_from_table(table.select(name for name in dataset.all_columns if name in table))
    whole = [n for n, each in table.numbers.items() if not each.is_date and _is_whole(each.values)]
    return frame.astype(dict.fromkeys(whole, "Int64"))


def _is_whole(values: Floats) -> bool:
    known = values[~np.isnan(values)]
    return bool(np.all((known == np.rint(known)) & (np.abs(known) <= _LARGEST_WHOLE)))
