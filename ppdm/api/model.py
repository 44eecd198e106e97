"""A study's model in real units, as a classifier of plain tables."""

from __future__ import annotations

import os
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ppdm.api.model_file import Saved, read_model
from ppdm.api.model_inputs import read_inputs, sources_of
from ppdm.common.basics.errors import InputError
from ppdm.common.basics.text import counted
from ppdm.common.data.frames import names_of
from ppdm.common.data.split import unweighted
from ppdm.common.data.table import Floats, Table
from ppdm.common.model.options import ReaderOptions
from ppdm.common.model.rules import rules_of, uneven_event
from ppdm.common.model.tree import Tree


class Model:
    """Give it a DataFrame with the model's columns, each named with or without its party."""

    def __init__(self, saved: Saved) -> None:
        self._saved = saved
        self.classes_: NDArray[Any] = np.array(saved.classes, object)
        """As text, in the order of `predict_proba`'s columns."""

    def predict(self, X: pd.DataFrame) -> NDArray[Any]:
        """Each row's class. For a tree, the study's class weights count here."""
        return np.asarray(self.classes_.take(self._shares(X).argmax(axis=1)))

    def predict_proba(self, X: pd.DataFrame) -> Floats:
        """Each row's probability of each class, with the study's class weights taken out."""
        weights = self._saved.class_weights if isinstance(self._saved, Tree) else None
        return unweighted(self._shares(X), weights)

    def rules(self) -> list[str]:
        """A tree's leaves, with their conditions, class and people; or each band's points."""
        if isinstance(self._saved, Tree):
            return [str(rule) for rule in rules_of(self._saved, event=uneven_event(self._saved))]
        return [
            f"{bands.name} {band}: {points:+d} for {outcome}"
            for outcome, bands, band, points in self._saved.rows()
        ]

    def _shares(self, frame: pd.DataFrame) -> Floats:
        if not isinstance(frame, pd.DataFrame):
            raise InputError("Columns are matched by name, so give the rows as a DataFrame.")
        sources = sources_of(self._saved, names_of(frame), "The DataFrame")
        if not len(frame):
            return np.empty((0, len(self.classes_)))
        table = Table({}, len(frame))
        if sources:
            table, _ = read_inputs(self._saved, frame, sources, ReaderOptions())
        return self._saved.probabilities(table)

    def __repr__(self) -> str:
        saved = self._saved
        if isinstance(saved, Tree):
            size = counted(len(saved.leaves), "rule")
        else:
            size = counted(len(saved.columns), "column")
        return f"<Model {saved.algorithm} of {saved.label!r}: {size}>"

    def _repr_html_(self) -> str | None:
        from ppdm.report.notebook import tree_html

        return tree_html(self._saved) if isinstance(self._saved, Tree) else None


def load_model(path: str | os.PathLike[str]) -> Model:
    """Open a study's model-NAME.json. Every party in it must have shared its units."""
    return Model(read_model(Path(path).expanduser()))
