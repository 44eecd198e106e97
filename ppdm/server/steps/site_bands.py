"""One set of bands for a party whose sites have each cut the column, with noise, at home."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np

from ppdm.common.model.bands import Bands
from ppdm.common.model.queries import Banding
from ppdm.common.model.rounds import AnyQuery


def shared_bands(query: AnyQuery, of_sites: Sequence[Any]) -> Bands:
    first: Bands = of_sites[0]
    if len(of_sites) == 1:
        return first
    if not isinstance(query, Banding):  # The classes, which all sites have alike.
        sizes = np.sum([bands.sizes for bands in of_sites], axis=0).tolist()
        return first.replace(sizes=sizes, variance=first.variance * len(of_sites))
    unsized = first.hidden().replace(sizes=(), variance=0)
    if first.kind == "category":
        people: Counter[str] = Counter()
        for bands in of_sites:
            people.update(dict(zip(bands.categories, bands.sizes, strict=False)))
        names = [name for name, _ in people.most_common(query.categories)]
        return unsized.replace(named=len(names), categories=names)
    if all(bands.values is not None for bands in of_sites):
        values = sorted({value for bands in of_sites for value in bands.values})
        return unsized.replace(named=len(values), values=values)
    cuts = _pooled_cuts(of_sites, query.bands)
    return unsized.replace(named=len(cuts) + 1, cuts=cuts)


def _pooled_cuts(of_sites: Sequence[Bands], wanted: int) -> list[float]:
    """Of all the sites' cuts, those that come nearest to the quantiles of all their people."""
    own = [bands.cuts or (bands.values or ())[1:] for bands in of_sites]
    if not len(cuts := np.unique(np.concatenate(own))):
        return []
    below, people = np.zeros(len(cuts)), 0.0
    for bands, edges in zip(of_sites, own, strict=True):
        if edges:
            running = np.cumsum(np.maximum(bands.sizes[: bands.named] or [1] * bands.named, 1))
            below, people = below + np.interp(cuts, edges, running[:-1]), people + running[-1]
    goals = people * np.arange(1, wanted) / wanted
    return sorted(set(cuts[np.abs(below - goals[:, None]).argmin(axis=1)].tolist()))
