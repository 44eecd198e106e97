"""A finished study, as the Python API gives it."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import pandas as pd

from ppdm.api.model import Model
from ppdm.api.model_file import Saved, without_units
from ppdm.common.model.results import Results
from ppdm.report.notebook import results_html


class StudyOutcome:
    def __init__(
        self,
        results: Results,
        models: Mapping[str, Saved],
        predictions: pd.DataFrame | None,
        reader: str | None = None,
    ) -> None:
        self._results, self._reader = results, reader
        self.predictions = predictions
        """What predictions.csv holds, for a label holder with unlabelled people. Else None."""
        self.models = {
            name: Model(model) for name, model in models.items() if not without_units(model)
        }
        """The trees and the scorecard, where their real units are all known here."""

    def to_dict(self) -> dict[str, Any]:
        """The content of report.json."""
        return self._results.report.to_dict()

    def __repr__(self) -> str:
        report = self._results.report
        kind = f"Study {report.study!r}" if self._reader else "Simulation"
        return f"<{kind} of {report.rows.matched:,} people at {', '.join(report.parties)}>"

    def _repr_html_(self) -> str:
        return results_html(self._results, self._reader)
