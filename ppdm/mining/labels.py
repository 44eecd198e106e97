"""Whether a column can serve as a class label."""

from ppdm.common.basics import limits
from ppdm.common.basics.errors import InputError
from ppdm.common.data.table import Categories

_FEW_CLASSES = 20
_ROWS_PER_FRACTIONAL_CLASS = 20
_REMEDY = "Choose a column of classes, or group this one into a few bands first."
_NUMERIC_REMEDY = f"{_REMEDY} A study does that for you with the likes of label_bands = 5."


def check_label(name: str, label: Categories) -> None:
    """Refuse a label that is empty, constant, a measurement, or different for almost everyone."""
    counts = label.counts()
    classes = [text for text, count in zip(label.names, counts, strict=True) if count]
    rows = int(counts.sum())
    if not classes:
        raise InputError(f"The label {name!r} is empty in every row, so there is nothing to learn.")
    if len(classes) == 1:
        raise InputError(
            f"The label {name!r} has only one class in its {rows:,} labelled rows, and a model "
            "needs at least two classes to tell apart. Check the label, and which people matched."
        )
    numbers = _as_numbers(classes)
    found = (
        f"{name!r} is no class label: it holds {len(classes):,} different "
        f"{'numbers' if numbers else 'values'} in {rows:,} rows"
    )
    remedy = _NUMERIC_REMEDY if numbers else _REMEDY
    if len(classes) > limits.MAX_CLASSES:
        raise InputError(f"{found}, and the limit is {limits.MAX_CLASSES} classes. {remedy}")
    if len(classes) == rows or len(classes) > max(_FEW_CLASSES, rows / 2):
        raise InputError(f"{found}, so too few people share a class. {remedy}")
    thinly_spread = len(classes) > max(_FEW_CLASSES, rows / _ROWS_PER_FRACTIONAL_CLASS)
    if thinly_spread and not all(number.is_integer() for number in numbers):
        raise InputError(f"{found}, with fractions, like a measurement. {remedy}")


def _as_numbers(texts: list[str]) -> list[float]:
    """Empty unless every text is a number."""
    try:
        return [float(text) for text in texts]
    except ValueError:
        return []
