"""Random tables, written in random dialects, come back unchanged."""

import csv
import gzip
import io
import random
from datetime import date, timedelta

import pytest

WORDS = ["Köln", "a, b", "x;y", 'say "hi"', "two\nlines", "tab\there", "it's", "p|q", "€uro", "=A1"]
DATES = ["%Y-%m-%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%d %b %Y", "%B %d, %Y"]


def random_table(rng):
    rows = rng.randint(5, 80)
    makers = {
        "count": lambda: rng.randint(-50, 5_000_000),
        "amount": lambda: round(rng.uniform(-1e4, 1e6), 2),
        "ratio": lambda: rng.gauss(0, 1) * 10 ** rng.randint(-20, 12),
        "größe (m)": lambda: rng.choice(WORDS),
        "seen": lambda: date(1950, 1, 1) + timedelta(rng.randrange(30_000)),
    }
    table = {"id": [f"{n:019d}" for n in rng.sample(range(2**62), rows)]}
    for name in rng.sample(sorted(makers), rng.randint(1, 5)):
        table[name] = [makers[name]() if rng.random() > 0.1 else None for _ in range(rows)]
    # One cell of each kind leaves no doubt about the dialect.
    table["share"] = [0.25] * rows
    if "seen" in table:
        table["seen"][-1] = date(2001, 12, 25)
    return dict(rng.sample(sorted(table.items()), len(table)))


def in_a_random_dialect(table, rng):
    mark, group = rng.choice([(".", ""), (",", ""), (".", ","), (",", "."), (",", " "), (".", "'")])
    gap, dates = rng.choice(["", "?", "N/A", "null", "#N/A"]), rng.choice(DATES)
    pad, trailing = rng.choice(["", " "]), [""] * rng.choice([0, 0, 2])

    def spelled(cell):
        if isinstance(cell, int | float):
            return f"{cell:,}".translate({ord(","): group, ord("."): mark})
        return gap if cell is None else cell.strftime(dates) if isinstance(cell, date) else cell

    text = io.StringIO(newline="")
    writer = csv.writer(
        text,
        delimiter=rng.choice(",;\t|"),
        quoting=rng.choice([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
        lineterminator="\r\n",
    )
    writer.writerows(rng.choice([[], [["Export of Monday"], []]]))
    writer.writerow([*table, *trailing])
    for row in zip(*table.values(), strict=True):
        writer.writerow([pad + spelled(cell) + pad for cell in row] + trailing)
        writer.writerows([[]] * (rng.random() < 0.05))
    content = text.getvalue().replace("\r\n", rng.choice(["\n", "\r\n", "\r"]))
    data = content.encode(rng.choice(["utf-8", "utf-8-sig", "utf-16", "cp1252"]))
    return gzip.compress(data) if rng.random() < 0.2 else data


@pytest.mark.parametrize("seed", range(150))
def test_round_trip(read, seed, request):
    if seed % 3 == 0:
        request.getfixturevalue("small_blocks")
    rng = random.Random(seed)
    table = random_table(rng)
    content = in_a_random_dialect(table, rng)
    if "seen" in table:
        table["seen"] = [day and day.isoformat() for day in table["seen"]]
    assert read(content, id="id") == table
