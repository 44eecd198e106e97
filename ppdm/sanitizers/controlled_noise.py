"""Additive noise, then the mask of Rathi and Rajavat's Tables 5 to 7.

The mask has no randomness in it, and two known records undo it. It hides units and category
names from a casual reader; only the noise protects people.
"""

import string

import numpy as np
from numpy.random import Generator

from ppdm.common.basics.errors import PrivacyRefusal
from ppdm.common.data.mask import RARE, CategoryMask, Mask, NumberMask
from ppdm.common.data.table import Categories, Column, Numbers, Table
from ppdm.measures.moments import summarise
from ppdm.sanitizers.additive_noise import AdditiveNoise

ALPHABET = string.ascii_lowercase + string.digits
CODE_WIDTH = 6


class ControlledNoise(AdditiveNoise):
    def mask_for(self, perturbed: Table, rng: Generator) -> Mask:
        factor = noise_factor(perturbed)
        if factor == 0 and self.strength == 0:
            raise PrivacyRefusal(
                "At strength 0 this table's noise factor ξ is 0, which would erase it: no number "
                "varies, and each column's categories have one length. Use a strength above 0."
            )
        numbers = {
            name: _number_mask(column, factor or 1.0) for name, column in perturbed.numbers.items()
        }
        categories = {
            name: _printed_codes(column, factor)
            if self.strength == 0
            else _random_codes(column, rng)
            for name, column in perturbed.categories.items()
        }
        return Mask(numbers=numbers, categories=categories)


def noise_factor(table: Table) -> float:
    """Table 5's ξ: the mean of the columns' variances, where a category counts as its length."""
    return sum(_variance(column) for column in table.values()) / len(table)


def _variance(column: Column) -> float:
    if isinstance(column, Numbers):
        return summarise(column.values).variance
    lengths = column.look_up([len(name) for name in column.names])
    return summarise(lengths[lengths >= 0].astype(np.float64)).variance


def _number_mask(column: Numbers, factor: float) -> NumberMask:
    summary = summarise(column.values)
    span = summary.highest - summary.lowest
    return NumberMask(low=summary.lowest, span=span, factor=factor, is_date=column.is_date)


def _printed_codes(column: Categories, factor: float) -> CategoryMask:
    """Table 7: only a name's length survives."""
    names = column.compact().names
    # The nudge keeps a whole ξ from rounding down.
    start, longest = int(factor + 1e-9) % len(ALPHABET), max(map(len, names), default=0)
    letters = ALPHABET[start:] + ALPHABET * (longest // len(ALPHABET) + 1)
    return CategoryMask(codes={name: letters[: len(name)] for name in names})


def _random_codes(column: Categories, rng: Generator) -> CategoryMask:
    names = sorted(set(column.names) - {RARE})
    # A letter comes first, so that no reader of the release takes a code for a number.
    shape = (len(string.ascii_lowercase), *[len(ALPHABET)] * (CODE_WIDTH - 1))
    drawn = rng.choice(np.prod(shape), len(names) + 1, replace=False)
    letters = np.array(list(ALPHABET))[np.stack(np.unravel_index(drawn, shape), axis=1)]
    pooled, *codes = letters.view(f"U{CODE_WIDTH}").ravel().tolist()
    return CategoryMask(codes=dict(zip(names, codes, strict=True)), pooled=pooled)
