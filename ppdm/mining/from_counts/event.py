"""The class that risks and ratios are about."""

from __future__ import annotations

import numpy as np

from ppdm.common.basics.errors import InputError
from ppdm.common.basics.names import folded, unknown
from ppdm.common.model.analysis_plan import AnalysisPlan
from ppdm.common.model.bands import Bands

_AFFIRMATIVE = ("1", "true", "yes")


def chosen_event(config: AnalysisPlan, label: Bands) -> int:
    """Its place among the label's classes. Those are public, and `label.sizes` has noise."""
    if (named := named_event(config, label)) is not None:
        return named
    return int(np.argmin(label.sizes[: label.named])) if label.sizes else label.named - 1


def named_event(config: AnalysisPlan, label: Bands) -> int | None:
    """None where it is left to the sizes of the classes."""
    classes = label.categories or ()
    if config.event in classes:
        return classes.index(config.event)
    spellings = [folded(name) for name in classes]
    for wanted in _AFFIRMATIVE if config.event is None else [folded(config.event)]:
        if wanted in spellings:
            return spellings.index(wanted)
    numbers = [name.partition(": ")[0].lstrip("0") for name in classes]  # As label_bands has them.
    if config.event in numbers:
        return numbers.index(config.event)
    if config.event is not None:
        raise InputError(f"event: {unknown('class', config.event, classes)}")
    return None
