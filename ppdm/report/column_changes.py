"""One column before and after sanitizing, summed up for the party that owns it."""

import numpy as np

from ppdm.common.basics.frozen import Frozen
from ppdm.common.data.table import Categories, Column, Floats, Numbers
from ppdm.report.formatting import number, shortened

BINS = 20
_MAX_CATEGORIES = 6
# A summary may be passed on, so it names no category that points at a few people.
_MIN_PEOPLE = 5
_FIRST_DAY, _LAST_DAY = -719_162, 2_932_896


class Shape(Frozen):
    """The share of the known cells in each bar, before and after."""

    labels: tuple[str, ...] = ()
    """Each bar's category, or the two ends of a numeric axis."""
    before: tuple[float, ...] = ()
    after: tuple[float, ...] = ()


class Change(Frozen):
    before: str
    after: str
    changed: float | None
    """The share of the known cells that differ."""
    shape: Shape


def change_of(before: Column, after: Column) -> Change:
    """Both are in real units, and hold the same rows."""
    if before.missing.all() or after.missing.all():
        return Change(before=_summary(before), after=_summary(after), changed=None, shape=Shape())
    if isinstance(before, Numbers) and isinstance(after, Numbers):
        # Undoing a disguise leaves rounding errors, which are no change.
        slack = 1e-12 * np.nanmax(np.abs(before.values))
        with np.errstate(over="ignore"):
            same = np.abs(after.values - before.values) <= slack
        shape = _histograms(before, after)
    else:
        assert isinstance(before, Categories) and isinstance(after, Categories)
        same = after.codes_in(before.names) == before.codes
        shape = _category_shares(before, after)
    changed = 1 - float(same[~before.missing].mean())
    return Change(before=_summary(before), after=_summary(after), changed=changed, shape=shape)


def cell_texts(column: Column, digits: int = 6) -> tuple[str | None, ...]:
    """A few cells as they are shown. None is a missing value."""
    if isinstance(column, Categories):
        return tuple(None if code < 0 else shortened(column.names[code]) for code in column.codes)

    def text(value: float) -> str:
        if column.is_date:
            return _day(value)
        return f"{value:.0f}" if 10**digits <= abs(value) < 1e15 else f"{value + 0.0:.{digits}g}"

    return tuple(None if np.isnan(value) else text(value) for value in column.values.tolist())


def _summary(column: Column) -> str:
    if column.missing.all():
        return "empty"
    if isinstance(column, Categories):
        used = np.count_nonzero(column.counts())
        return f"{used:,} {'category' if used == 1 else 'categories'}"
    low, median, high = (_text(q, column) for q in _quantiles(column, (0.25, 0.5, 0.75)))
    return f"{median} ({low} to {high})"


def _histograms(before: Numbers, after: Numbers) -> Shape:
    ends = np.concatenate([_quantiles(side, (0.01, 0.99)) for side in (before, after)])
    low, high = float(ends.min()), float(ends.max())

    def shares(column: Numbers) -> tuple[float, ...]:
        # Halved, so that the widest range of floats does not overflow.
        known = np.clip(column.values[~column.missing], low, high) / 2
        place = (known - low / 2) / ((high / 2 - low / 2) or 1.0)
        bins = np.minimum((place * BINS + 1e-6).astype(np.intp), BINS - 1)
        return _shares(np.bincount(bins, minlength=BINS), len(known))

    labels = (_text(low, before), _text(high, before))
    return Shape(labels=labels, before=shares(before), after=shares(after))


def _category_shares(before: Categories, after: Categories) -> Shape:
    # Pooling and strength 0 make new names, so the commonest of either side are shown.
    commonest = [*_commonest(before, _MAX_CATEGORIES - 2), *_commonest(after, _MAX_CATEGORIES)]
    names = list(dict.fromkeys(commonest))[:_MAX_CATEGORIES]
    counts = [
        np.bincount(
            side.codes_in(names, absent=len(names))[~side.missing], minlength=len(names) + 1
        )
        for side in (before, after)
    ]
    labels = [shortened(name, 60) for name in names]
    if any(side[-1] for side in counts):
        labels.append("(all others)" if names else "(all rare)")
    was, now = (_shares(side[: len(labels)], int(side.sum())) for side in counts)
    return Shape(labels=tuple(labels), before=was, after=now)


def _commonest(column: Categories, most: int) -> list[str]:
    counts = column.counts()
    order = np.argsort(-counts, kind="stable")[:most]
    return [column.names[code] for code in order if counts[code] >= _MIN_PEOPLE]


def _quantiles(column: Numbers, shares: tuple[float, ...]) -> Floats:
    return np.asarray(np.quantile(column.values[~column.missing], shares, method="lower"))


def _shares(counts: np.ndarray, total: int) -> tuple[float, ...]:
    return tuple(np.round(counts / total, 6).tolist())


def _text(value: float, column: Numbers) -> str:
    return _day(value) if column.is_date else number(float(value))


def _day(days: float) -> str:
    return str(np.datetime64(int(np.floor(np.clip(days + 1e-6, _FIRST_DAY, _LAST_DAY))), "D"))
