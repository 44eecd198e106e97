"""Make groups diverse by merging each one that falls short with its neighbours."""

import numpy as np

from ppdm.common.basics.kernels import kernel
from ppdm.common.data.table import Flags, Positions, Rows
from ppdm.sanitizers.methods.groups.clustering import Singles, measure, nearest
from ppdm.sanitizers.methods.groups.coordinates import Coordinates
from ppdm.sanitizers.methods.groups.guarantee import Guarantee


def merged_until_met(
    groups: Positions, points: Coordinates, guarantee: Guarantee, rows: Rows = slice(None)
) -> Positions:
    """Coarser groups of `rows` that all meet the guarantee, or else a single one."""
    while groups.max() > 0 and not (met := guarantee.met_by(groups, rows)).all():
        sizes = np.bincount(groups)
        # A large group takes several neighbours at once, so that the rounds stay few.
        wanted = np.clip(sizes // (4 * int(np.median(sizes))), 1, len(sizes) - 1)
        centres = points.centres(groups)
        joined = _join(centres.columns(), centres.caps(), met, wanted)
        groups = np.unique(joined, return_inverse=True)[1][groups]
    return groups


@kernel
def _join(centres: Singles, caps: Singles, met: Flags, wanted: Positions) -> Positions:
    """The group that each becomes part of. One that has just grown is tested before it grows on."""
    joined = np.full(len(met), -1)
    distances, point = np.empty(len(met), np.float32), np.empty(len(caps), np.float32)
    for group in range(len(met)):
        if met[group] or joined[group] >= 0:
            continue
        for j in range(len(caps)):
            point[j] = centres[j, group]
        measure(centres, caps, point, distances)
        distances[group] = np.inf
        neighbours = nearest(distances, wanted[group])
        joined[group] = group
        for neighbour in neighbours:
            if joined[neighbour] >= 0:
                joined[group] = joined[neighbour]
        for neighbour in neighbours:
            if joined[neighbour] < 0:
                joined[neighbour] = joined[group]
    for group in range(len(met)):
        if joined[group] < 0:
            joined[group] = group
    return joined
