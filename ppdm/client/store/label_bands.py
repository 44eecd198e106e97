"""A numeric label, cut into the bands that it leaves as. Its values and means stay at home."""

from __future__ import annotations

from dataclasses import replace
from typing import Literal

import numpy as np
import pyarrow as pa

from ppdm.common.basics.errors import InputError
from ppdm.common.basics.frozen import Frozen
from ppdm.common.data.cells import text_of
from ppdm.common.data.dataset import Dataset
from ppdm.common.data.no_record import NO_RECORD
from ppdm.common.data.split import split_rows
from ppdm.common.data.table import Categories, Floats
from ppdm.common.model.bands import Bands
from ppdm.common.model.study_config import StudyConfig
from ppdm.measures.bands import interval_names, quantile_cuts


class LabelBands(Frozen):
    cuts: tuple[float, ...]
    means: dict[str, float]
    """Of the training rows, for each band that has any."""
    cuts_start_bands: bool = False
    """As those do that were found with noise. Otherwise a value on a cut is in the band below."""

    @classmethod
    def of(
        cls, label: Categories, config: StudyConfig, cuts: tuple[float, ...] | None = None
    ) -> LabelBands:
        """From the study file and these people alone, so that the label's holders agree."""
        values, asked = values_of(label), config.label_bands if cuts is None else cuts
        assert asked is not None
        if isinstance(asked, int):
            asked = tuple(quantile_cuts(values[~label.missing], asked, config.min_band))
        bands = cls(cuts=asked, means={}, cuts_start_bands=cuts is not None)
        banded = bands.banded(label)
        training = split_rows(banded, config.test_share)[0]
        sizes = banded.take(training).counts()
        sums = np.bincount(banded.codes[training], values[training], len(sizes))
        means = {bands.names[band]: sums[band] / sizes[band] for band in np.flatnonzero(sizes)}
        return bands.replace(means=means)

    @property
    def names(self) -> tuple[str, ...]:
        """Numbered, as classes are everywhere listed in the order of their names."""
        names = interval_names([text_of(cut) for cut in self.cuts])
        if self.cuts_start_bands:
            names = list(Bands.listed("", "", "number", self.cuts).names[:-2])
        digits = len(str(len(names)))
        return tuple(f"{number:0{digits}}: {name}" for number, name in enumerate(names, 1))

    def banded(self, label: Categories) -> Categories:
        side: Literal["left", "right"] = "right" if self.cuts_start_bands else "left"
        bands = np.searchsorted(self.cuts, _numbers(label), side).astype(np.int32)
        return Categories(label.look_up(bands), self.names)


def with_banded_label(dataset: Dataset, config: StudyConfig) -> tuple[Dataset, LabelBands | None]:
    """For the checks at entry. The bands are cut again once the people are matched."""
    if config.label_bands is None or dataset.label is None:
        return dataset, None
    try:
        is_numeric = bool(np.isfinite(_numbers(dataset.label)).all())
    except pa.ArrowInvalid:
        is_numeric = False
    if not is_numeric:
        raise InputError(
            f"The study has label_bands, and {dataset.label_name!r} does not hold numbers alone. "
            "`ppdm inspect` shows how it is read, and --missing names the text of a missing value."
        )
    bands = LabelBands.of(dataset.label, config)
    if len(bands.means) < 2:
        raise InputError(
            f"With this label_bands, {dataset.label_name!r} falls in fewer than two bands, so "
            "there is nothing to learn. Ask the operator for cut points inside its range."
        )
    return replace(dataset, label=bands.banded(dataset.label)), bands


def values_of(label: Categories) -> Floats:
    return np.append(_numbers(label), np.nan)[label.codes]


def _numbers(label: Categories) -> Floats:
    """The copy of the table keeps a label as text. A site has none for other sites' people."""
    names = ["nan" if name == NO_RECORD else name for name in label.names]
    return np.asarray(pa.array(names, pa.large_string()).cast(pa.float64()), np.float64)
