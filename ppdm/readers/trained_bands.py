"""What a scorecard's bands tell of the column that they were cut from."""

from ppdm.common.model.bands import Bands
from ppdm.common.model.units import scale_of
from ppdm.readers.as_trained import Trained


def trained_as(bands: Bands) -> Trained:
    """Cuts that the study file chose need not be typical values, so they give no scale."""
    if bands.categories is not None:
        named, other = sum(bands.sizes[: bands.named]), sum(bands.sizes[bands.other :][:1])
        share = max(named, 0) / (max(named, 0) + other) if other > max(named / 20, 0) else None
        return Trained(bands.kind, bands.categories, known_share=share)
    edges = bands.cuts or bands.values or ()
    has_scale = bands.kind == "number" and bands.source and len(edges) > 2
    return Trained(bands.kind, scale=scale_of(edges) if has_scale else None)
