"""A scorecard for people to read: each band's points, and the risk of each total."""

from __future__ import annotations

import io
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from ppdm.common.data.frames import write_csv
from ppdm.common.model.bands import Bands
from ppdm.common.model.queries import Term
from ppdm.common.model.scorecard import Card, Scorecard

_TOTALS_SHOWN = 16
_EXTREME_RISK = 0.002


@dataclass(frozen=True)
class ShownColumn:
    bands: Bands
    rows: list[tuple[str, int]]
    """Each band's name and points. Neighbours with the same points are one row."""
    spread: float
    """The standard deviation of people's points, as far as the noisy sizes tell."""


class ShownScorecard(NamedTuple):
    scorecard: Scorecard
    cards: list[tuple[Card, list[ShownColumn], list[tuple[int, float]]]]
    hidden: list[str]
    """The parties whose units this reader lacks."""
    most: int
    """Points, for the length of a bar."""


def shown_scorecard(scorecard: Scorecard) -> ShownScorecard:
    return ShownScorecard(
        scorecard,
        [(card, shown_columns(card), shown_risks(card)) for card in scorecard.cards],
        sorted({bands.party for bands in scorecard.columns.values() if bands.is_hidden}),
        max([1, *(abs(points) for *_, points in scorecard.rows())]),
    )


def shown_columns(card: Card) -> list[ShownColumn]:
    """From the one that moves people's totals most."""
    return sorted(map(_shown, card.terms), key=lambda column: -column.spread)


def _shown(term: Term) -> ShownColumn:
    [bands], points = term.columns, np.array(term.points, int)
    sizes = np.maximum(bands.sizes or [*[1] * bands.named, 0, 0], 0) + 1e-9
    spread = np.average((points - np.average(points, weights=sizes)) ** 2, weights=sizes) ** 0.5
    shown = bands
    if bands.cuts is not None:
        starts = np.flatnonzero(np.diff(points[: bands.named]))
        points = points[[0, *(starts + 1), bands.other, bands.missing]]
        cuts = [bands.cuts[place] for place in starts]
        shown = bands.replace(cuts=cuts, named=len(cuts) + 1, sizes=())
    rows = list(zip(shown.names, points.tolist(), strict=True))
    if bands.cuts is not None:
        del rows[shown.other]
    return ShownColumn(bands, rows, float(spread))


def shown_risks(card: Card) -> list[tuple[int, float]]:
    """Round totals with their risk, without the far ends at which it hardly changes."""
    pairs = list(zip(card.totals, card.risks, strict=True))
    pairs = [pair for pair in pairs if _EXTREME_RISK < pair[1] < 1 - _EXTREME_RISK] or pairs
    step = next((step for step in (1, 2, 5) if len(pairs) <= step * _TOTALS_SHOWN), 10)
    return [pair for pair in pairs if pair[0] % step == 0]


def party_shares(scorecard: Scorecard) -> dict[str, float]:
    """Each party's share of the spread of the columns' points, the largest first."""
    spreads = dict.fromkeys(scorecard.parties, 0.0)
    for column in (column for card in scorecard.cards for column in shown_columns(card)):
        spreads[column.bands.party] += column.spread
    ranked, total = sorted(spreads.items(), key=lambda pair: -pair[1]), sum(spreads.values())
    return {party: spread / total for party, spread in ranked} if total else {}


def points_csv(scorecard: Scorecard) -> str:
    rows = [(outcome, b.party, b.column, *rest) for outcome, b, *rest in scorecard.rows()]
    file = io.BytesIO()
    write_csv(pd.DataFrame(rows, columns=["class", "party", "column", "band", "points"]), file)
    return file.getvalue().decode()
