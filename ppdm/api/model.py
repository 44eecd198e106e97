"""A study's tree in real units, as a classifier of plain tables."""

from __future__ import annotations

import os
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ppdm.api.model_file import read_tree
from ppdm.api.model_inputs import read_inputs, sources_of
from ppdm.common.basics.errors import InputError
from ppdm.common.basics.text import counted
from ppdm.common.data.frames import names_of
from ppdm.common.data.split import unweighted
from ppdm.common.data.table import Floats, Positions
from ppdm.common.model.options import ReaderOptions
from ppdm.common.model.rules import rules_of
from ppdm.common.model.tree import Tree


class Model:
    """Give it a DataFrame with the tree's columns, each named with or without its party."""

    def __init__(self, tree: Tree) -> None:
        self._tree = tree
        self.classes_: NDArray[Any] = np.array(tree.classes, object)
        """As text, in the order of `predict_proba`'s columns."""

    def predict(self, X: pd.DataFrame) -> NDArray[Any]:
        """Each row's class. The study's class weights count here."""
        best = self._tree.node_probabilities().argmax(axis=1)[self._leaves(X)]
        return np.asarray(self.classes_.take(best))

    def predict_proba(self, X: pd.DataFrame) -> Floats:
        """Each row's probability of each class, with the study's class weights taken out."""
        tree = self._tree
        return unweighted(tree.node_probabilities(), tree.class_weights)[self._leaves(X)]

    def rules(self) -> list[str]:
        """One line for each leaf: its conditions, its class, its people and the class's share."""
        return [str(rule) for rule in rules_of(self._tree)]

    def _leaves(self, frame: pd.DataFrame) -> Positions:
        if not isinstance(frame, pd.DataFrame):
            raise InputError("Columns are matched by name, so give the rows as a DataFrame.")
        sources = sources_of(self._tree, names_of(frame), "The DataFrame")
        if not len(frame) or not sources:
            return np.zeros(len(frame), np.intp)
        return self._tree.leaf_of(read_inputs(self._tree, frame, sources, ReaderOptions())[0])

    def __repr__(self) -> str:
        tree = self._tree
        return f"<Model {tree.algorithm} of {tree.label!r}: {counted(len(tree.leaves), 'rule')}>"

    def _repr_html_(self) -> str:
        from ppdm.report.notebook import tree_html

        return tree_html(self._tree)


def load_model(path: str | os.PathLike[str]) -> Model:
    """Open a study's model-NAME.json. Every party in its rules must have shared its units."""
    return Model(read_tree(Path(path).expanduser()))
