"""A study's tables, ratios and curves as CSV files."""

import io
from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd

from ppdm.common.data.frames import write_csv
from ppdm.common.model.count_answers import Ratio, RatioModel
from ppdm.common.model.metrics import Report
from ppdm.report.count_sheets import cross_table, table_one

_FILES = {
    "description": "table-one.csv",
    "odds_ratios": "odds-ratios.csv",
    "hazard_ratios": "hazard-ratios.csv",
    "survival_curves": "survival-curves.csv",
}
_OF_CURVES = ["party", "column", "level", "time", "survival", "ci_low", "ci_high", "at_risk"]


def count_file_names(report: Mapping[str, Any]) -> list[str]:
    """Those that go with the content of a report.json."""
    names = [f"table-{number + 1}.csv" for number in range(len(report.get("tables", ())))]
    return names + [name for key, name in _FILES.items() if key in report]


def count_files(report: Report) -> dict[str, str]:
    frames = {}
    for number, table in enumerate(report.tables or (), 1):
        sheet = cross_table(table, str)
        (_, *heading), *rows = sheet.rows
        frames[f"table-{number}.csv"] = pd.DataFrame(rows, columns=[sheet.title, *heading])
    if report.description:
        heading, *rows = table_one(report, str).rows
        frames[_FILES["description"]] = pd.DataFrame(rows, columns=heading)
    for kind, (ratios, model) in report.ratios.items():
        if ratios:
            frames[_FILES[f"{kind}_ratios"]] = ratios_frame(kind, ratios, model)
    if report.survival_curves:
        points = [
            (c.party, c.column, c.level, time, share, *interval, at_risk, c.event, c.log_rank_p)
            for c in report.survival_curves
            for time, share, interval, at_risk in zip(
                c.times, c.survival, c.survival_ci, c.at_risk, strict=True
            )
        ]
        frame = pd.DataFrame(points, columns=[*_OF_CURVES, "event", "log_rank_p"])
        frames[_FILES["survival_curves"]] = frame.astype({"at_risk": "Int64"})
    return {name: _csv(frame) for name, frame in frames.items()}


def ratios_frame(kind: str, ratios: Sequence[Ratio], model: RatioModel) -> pd.DataFrame:
    figures = [f"{kind}_ratio", "ci_low", "ci_high"]
    rows = [
        (r.party, r.column, r.level, r.reference, r.ratio, *(r.interval or (None, None)))
        for r in ratios
    ]
    frame = pd.DataFrame(rows, columns=["party", "column", "level", "reference", *figures])
    return frame.astype(dict.fromkeys(figures, float)).assign(event=model.outcome)


def _csv(frame: pd.DataFrame) -> str:
    file = io.BytesIO()
    write_csv(frame, file)
    return file.getvalue().decode()
