"""A scorecard's predictions as SQL expressions."""

from collections.abc import Sequence
from functools import reduce
from operator import add

import sqlalchemy as sa

from ppdm.api.sql_dialects import Sql
from ppdm.common.model.queries import Term
from ppdm.common.model.scorecard import Card, Scorecard


def card_outputs(scorecard: Scorecard, values: list[Sql]) -> dict[str, Sql]:
    """The predicted class, and its probability. `values` are in the order of the columns."""
    by_name = dict(zip(scorecard.columns, values, strict=True))
    risks = {card.outcome: _risk(card, by_name) for card in scorecard.cards}
    labelled = (risk.label(f"r{place}") for place, risk in enumerate(risks.values()))
    # LIMIT keeps planners from working each risk out again wherever it is used.
    once = sa.select(*labelled).correlate_except(None).limit(sa.literal_column("1")).subquery()
    named = dict(zip(risks, once.c, strict=True))
    shares: list[Sql] = [named[c] if c in named else 1 - once.c.r0 for c in scorecard.classes]

    def of_the_likeliest(outputs: Sequence[object]) -> Sql:
        """A class that is below a later one is not it, so each is tried against those alone."""
        whens = [
            (sa.and_(*(share >= later for later in shares[place + 1 :])), outputs[place])
            for place, share in enumerate(shares[:-1])
        ]
        chosen = sa.case(*whens, else_=outputs[-1])
        return sa.select(chosen).select_from(once).correlate_except(once).scalar_subquery()

    probability = of_the_likeliest([share / reduce(add, shares) for share in shares])
    return {
        "prediction": sa.cast(of_the_likeliest(scorecard.classes), sa.Text),
        "probability": sa.cast(sa.func.round(sa.cast(probability, sa.Numeric), 6), sa.Double),
    }


def _risk(card: Card, values: dict[str, Sql]) -> Sql:
    """Looked up in the card's table, as some builds of SQLite have no `exp`."""
    points = (_points(term, values[term.columns[0].name]) for term in card.terms)
    total = reduce(add, points, sa.literal(0))
    return sa.cast(sa.case(dict(zip(card.totals, card.risks, strict=True)), value=total), sa.Double)


def _points(term: Term, value: Sql) -> Sql:
    [bands], points = term.columns, [int(each) for each in term.points]
    if bands.cuts is not None:
        tests, rest = [value < cut for cut in bands.cuts], bands.named - 1
    else:
        named = bands.values or bands.categories or ()
        tests = [sa.false() if "\0" in str(each) else value == each for each in named]
        rest = bands.other
    whens = zip(tests, points, strict=False)
    return sa.case((value.is_(None), points[bands.missing]), *whens, else_=points[rest])
