"""A study's cross-tables and odds ratios as CSV files."""

import io

import pandas as pd

from ppdm.common.data.frames import write_csv
from ppdm.common.model.metrics import Report
from ppdm.report.cross_tables import rows_of


def count_file_names(tables: int, has_odds_ratios: bool) -> list[str]:
    names = [f"table-{number + 1}.csv" for number in range(tables)]
    return names + ["odds-ratios.csv"] * has_odds_ratios


def count_files(report: Report) -> dict[str, str]:
    files = []
    for table in report.tables or ():
        (_, *heading), *rows = rows_of(table, str)
        frame = pd.DataFrame(rows, columns=[" by ".join(table.columns), *heading])
        files.append(_csv(frame))
    if report.odds_ratios:
        frame = pd.DataFrame(
            [
                (r.party, r.column, r.level, r.reference, r.odds_ratio)
                + (r.odds_ratio_ci or (None, None))
                for r in report.odds_ratios
            ],
            columns=["party", "column", "level", "reference", "odds_ratio", "ci_low", "ci_high"],
        )
        files.append(_csv(frame))
    names = count_file_names(len(report.tables or ()), bool(report.odds_ratios))
    return dict(zip(names, files, strict=True))


def _csv(frame: pd.DataFrame) -> str:
    file = io.BytesIO()
    write_csv(frame, file)
    return file.getvalue().decode()
