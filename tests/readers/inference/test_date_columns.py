from datetime import date, timedelta

import pandas as pd
import pytest

DAYS = [date(2023, 1, 1) + timedelta(7 * week) for week in range(52)]
ISO = [day.isoformat() for day in DAYS]


def serial(day):
    return (day - date(1899, 12, 30)).days


@pytest.fixture(params=["csv", "xlsx"])
def table(request, tmp_path):
    def save(cells, name="x"):
        frame = pd.DataFrame({"n": range(len(cells)), name: pd.Series(cells, dtype=object)})
        path = tmp_path / f"table.{request.param}"
        (frame.to_csv if request.param == "csv" else frame.to_excel)(path, index=False)
        return path

    return save


@pytest.mark.parametrize("name", ["admission_date", "VisitDate", "DOB"])
def test_serial_numbers_under_a_dates_heading_are_dates(table, read, caplog, name):
    path = table([*map(serial, DAYS), serial(date(1931, 5, 6)) + 0.75], name)
    assert read(path)[name] == [*ISO, "1931-05-06 18:00:00"] and "serial" in caplog.text
    assert read(path, date_format="none")[name][0] == 44927


@pytest.mark.parametrize("name", ["salary", "paid_to_date", "candidate", "last_update"])
def test_under_another_heading_they_are_numbers(table, read, name):
    assert read(table([*map(serial, DAYS)], name))[name][0] == 44927


def test_days_that_could_count_from_1960_or_1970_are_refused(table, read, refusal):
    assert "serial numbers" in refusal(path := table([19358, 19400], "date"))
    assert read(path, date_format="none")["date"] == [19358, 19400]
    assert read(table([1950, 1987], "date"))["date"] == [1950, 1987]


@pytest.mark.parametrize("dates", [1, 26, 51])
def test_serial_numbers_among_dates_are_refused(table, refusal, dates):
    assert "Excel's serial" in refusal(table([*DAYS[:dates], *map(serial, DAYS[dates:])]))


@pytest.mark.parametrize(
    "doubtful",
    [
        [f"{day:%d/%m/%Y}" for day in DAYS if day.day <= 12],
        ["01/04/2023", "01/07/2023"] * 20,
    ],
)
@pytest.mark.parametrize("strays", [1, 2])
def test_a_stray_date_does_not_settle_the_order(table, refusal, doubtful, strays):
    path, line = table([*doubtful, *["03/15/2023", "04/16/2023"][:strays]]), len(doubtful) + 2
    assert f"line {line}" in (message := refusal(path)) and "--date-format" in message
    assert f" {line}" in refusal(path, date_format="%d/%m/%Y")


@pytest.mark.parametrize("form", ["%d/%m/%Y", "%m/%d/%Y"])
def test_ordinary_dates_do(table, read, form):
    cells = [day.strftime(form) for day in DAYS + DAYS[5:6] * 300]
    assert read(table(cells))["x"][:52] == ISO


@pytest.mark.parametrize("form", ["%d/%m/%Y", "%m/%d/%Y"])
def test_a_column_that_excel_half_converted_is_refused(table, refusal, form):
    path = table([date(d.year, d.day, d.month) if d.day <= 12 else d.strftime(form) for d in DAYS])
    assert "half converted" in refusal(path) and "half converted" in refusal(path, date_format=form)


def test_date_cells_beside_typed_dates_are_read(table, read):
    assert read(table([*DAYS[:30], *(f"{day:%d/%m/%Y}" for day in DAYS[30:])]))["x"] == ISO
