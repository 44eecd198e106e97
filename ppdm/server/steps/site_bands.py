"""One set of bands for a party whose sites have each cut the column, with noise, at home.

The sites hold different people, so that costs each person one banding.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from itertools import combinations
from typing import Any

import numpy as np

from ppdm.common.data.table import Floats
from ppdm.common.model.bands import Bands
from ppdm.common.model.queries import Banding, Classes
from ppdm.mining.from_counts.tabulation.scale import Scale
from ppdm.secure.cut_search import most_values


def shared_bands(
    query: Banding | Classes, of_sites: Sequence[Bands], people: Sequence[int], least: int
) -> Bands:
    """`people` weigh the sites. The sizes of a column's bands are estimates, to plan by."""
    first, variance = of_sites[0], sum(bands.variance for bands in of_sites)
    sizes = [_sizes(bands, own) for bands, own in zip(of_sites, people, strict=True)]
    if isinstance(query, Classes):  # All sites have the same.
        return first.replace(sizes=np.sum(sizes, axis=0).tolist(), variance=variance)
    listed: Counter[str | float] = Counter()
    for bands, own in zip(of_sites, sizes, strict=True):
        listed.update(dict(zip(bands.categories or bands.values or (), own, strict=False)))
    units: dict[str, object]
    most = query.categories if first.kind == "category" else most_values(query.bands)
    if first.kind == "category" or (0 < len(listed) <= most and not any(b.cuts for b in of_sites)):
        names = sorted(name for name, _ in listed.most_common(most))
        units = {"categories" if first.kind == "category" else "values": names}
        named = [listed[name] for name in names]
        other = sum(own[:-1].sum() for own in sizes) - sum(named)
    else:
        scale = Scale.of(_at_every_cut(of_sites, sizes)).merged(query.bands, least=least)
        units, named, other = {"cuts": scale.cuts.tolist()}, scale.sizes.tolist(), 0
    shared = first.hidden().replace(named=len(named), sizes=(), variance=0, source="", **units)
    if not all(bands.sizes for bands in of_sites):
        return shared
    return shared.replace(sizes=[*named, other, sum(own[-1] for own in sizes)], variance=variance)


def unlike_categories(sites: Sequence[str], of_sites: Sequence[Any]) -> str:
    """A warning, if any. It rests on the names that passed the noise, and so costs nothing."""
    named = {site: set(own.categories or ()) for site, own in zip(sites, of_sites, strict=True)}
    for first, second in combinations(filter(named.get, sites), 2):
        if named[first].isdisjoint(named[second]):
            return (
                f"The common categories of {of_sites[0].name!r} at {first} are none of those at "
                f"{second}. If they are spelled differently, each spelling was counted apart."
            )
    return ""


def _sizes(bands: Bands, people: int) -> Floats:
    """Bands that were not counted were cut to be of equal size."""
    return np.array(bands.sizes or [people / max(bands.named, 1)] * bands.named + [0, 0], float)


def _at_every_cut(of_sites: Sequence[Bands], sizes: Sequence[Floats]) -> Bands:
    """Between its own cuts, a site's people are taken to be evenly spread."""
    cuts = np.unique(np.concatenate([bands.cuts or () for bands in of_sites]))
    for values in (np.array(bands.values) for bands in of_sites if bands.values):
        # A second cut between two neighbouring values would make a band for nobody.
        cuts = np.union1d(cuts, values[1:][np.diff(np.searchsorted(cuts, values, "right")) == 0])
    below = np.zeros(len(cuts) + 1)
    for bands, own in zip(of_sites, sizes, strict=True):
        ranks = np.append(0, np.cumsum(np.maximum(own[: bands.named], 0)))
        if bands.values:
            below += ranks[np.searchsorted(bands.values, [*cuts, np.inf])]
        elif edges := bands.cuts:
            reach = 2 * (edges[-1] - edges[0]) / len(edges) or cuts[-1] - cuts[0] or 1
            below += np.interp(
                [*cuts, np.inf], [edges[0] - reach, *edges, edges[-1] + reach], ranks
            )
    pooled = [*np.diff(below, prepend=0), 0, 0]
    return of_sites[0].hidden().replace(named=len(cuts) + 1, cuts=cuts.tolist(), sizes=pooled)
