"""Numbers that are only known to lie beyond a limit, such as <0.5, 90+ and 1939-."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ppdm.common.data.cells import flags, matches
from ppdm.common.data.table import Flags, Floats

_NUMBER = r"-?[\d.,]*\d"
_CENSORED = rf"(?:[<>]=?|[≤≥]) ?({_NUMBER})|({_NUMBER}) ?\+"


def without_signs(spellings: pa.Array) -> tuple[pa.Array, Flags]:
    """The spellings with each limit as a plain number, and which those are."""
    if not (censored := matches(spellings, _CENSORED)).any():
        return spellings, censored
    return pc.replace_substring_regex(spellings, f"^(?:{_CENSORED})$", r"\1\2"), censored


def trailing_minus(spellings: pa.Array) -> Flags:
    return flags(pc.ends_with(spellings, "-"))


def open_ended(spellings: pa.Array, values: Floats) -> Flags:
    """Accounts write a debit as 12-. But 1939- next to the least of some years is "or earlier"."""
    marked = trailing_minus(spellings)
    others, sizes = values[~marked], -values
    if not 0 < marked.sum() <= 2 or len(others) < 2 or not others.min() > 0:
        return np.zeros_like(marked)
    below = (others.min() * 0.8 <= sizes) & (sizes <= others.min())
    above = (others.max() <= sizes) & (sizes <= others.max() * 1.25)
    at_an_end = matches(spellings, r"\d+-") & (below | above)
    return marked & bool(at_an_end[marked].all())
