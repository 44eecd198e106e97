"""logistic.csv: a logistic model's coefficients, for the columns whose units the reader has."""

from __future__ import annotations

import io
import math

import numpy as np
import pandas as pd

from ppdm.common.data.frames import write_csv
from ppdm.common.model.bands import MISSING, OTHER
from ppdm.common.model.linear import LinearModel

_HEADER = ("class", "against", "party", "column", "level", "coefficient", "centre", "low", "high")


def coefficients_csv(model: LinearModel) -> str:
    """With class weights taken out, so that the terms add up to the log odds of a risk."""
    (first, *others), rows = model.classes, []
    weights = model.class_weights or np.ones(len(model.classes))
    for place, name in enumerate(others):
        intercept = model.intercept[place] - math.log(weights[place + 1] / weights[0])
        rows.append([name, first, "", "(intercept)", "", intercept])
        for term in model.terms:
            start, levels = [name, first, term.party, term.column], {MISSING: term.missing}
            if s := term.slope:
                rows.append([*start, "per unit", s.per_unit[place], s.centre, s.low, s.high])
            else:
                levels = term.categories | {OTHER: term.other} | levels
            rows += [[*start, level, each[place]] for level, each in levels.items()]
    frame, file = (
        pd.DataFrame([dict(zip(_HEADER, row, strict=False)) for row in rows]),
        io.BytesIO(),
    )
    write_csv(frame.reindex(columns=_HEADER), file)
    return file.getvalue().decode()
