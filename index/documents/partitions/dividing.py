"""Overlapping partitions of bounded size: each row is at home in one cell, and a guest in the nearest other."""

from typing import Any, Final

import numpy as np
from numpy.typing import NDArray

from index.documents.spaces import Ints, Rows, chunks, lengths

# A cell that is too large is split into at most so many at once.
WIDEST_SPLIT: Final = 32
SAMPLE_PER_CENTRE: Final = 128
LLOYD_ROUNDS: Final = 6


class Points:
    """Rows as points whose Euclidean distances are those that links are chosen by."""

    def __init__(self, rows: Rows, unit: bool) -> None:
        self.rows = rows
        self._unit = unit

    def take(self, members: Ints) -> NDArray[np.float64]:
        points = self.rows[members].astype(np.float64)
        if self._unit:
            points /= lengths(points)[:, None]
        return points


def divide(points: Points, most: int) -> list[Ints]:
    """Partitions of up to `most` rows, of which at most half are at home. Every row is at home in one."""
    cells = _cells(points, np.arange(len(points.rows), dtype=np.int32), most // 2)
    centres = np.stack([points.take(_thinned(cell, SAMPLE_PER_CENTRE * 8)).mean(axis=0) for cell in cells])
    hosts = np.empty(len(points.rows), np.int32)
    margins = np.empty(len(points.rows), np.float64)
    for home, cell in enumerate(cells):
        for part in chunks(len(cell), max(len(cells), centres.shape[1])):
            costs = _costs(points.take(cell[part]), centres)
            at_home = costs[:, home].copy()
            costs[:, home] = np.inf
            hosts[cell[part]] = costs.argmin(axis=1)
            margins[cell[part]] = costs.min(axis=1) - at_home
    partitions: list[Ints] = []
    for cell, guests in zip(cells, _grouped(hosts, len(cells)), strict=True):
        # Where there is no room for all, those nearest to the border need it most.
        admitted = guests[np.argsort(margins[guests], kind="stable")[: most - len(cell)]]
        partitions.append(np.union1d(cell, admitted))
    return partitions


def _cells(points: Points, members: Ints, most: int) -> list[Ints]:
    """By k-means, again and again on those that are too large."""
    if len(members) <= most:
        return [members]
    count = min(2 * len(members) // most, WIDEST_SPLIT)
    centres = _k_means(points.take(_thinned(members, SAMPLE_PER_CENTRE * count)), count)
    parts = chunks(len(members), max(count, centres.shape[1]))
    nearest = np.concatenate([_costs(points.take(members[part]), centres).argmin(axis=1) for part in parts])
    groups = [members[group] for group in _grouped(nearest, count) if len(group)]
    if max([len(group) for group in groups]) > 0.9 * len(members):
        # The centres have gone to outliers. Halving along a line always gets on.
        line = centres[0] - centres[-1]
        along = np.concatenate([points.take(members[part]) @ line for part in parts])
        groups = np.array_split(members[np.argsort(along, kind="stable")], 2)
    return [cell for group in groups for cell in _cells(points, group, most)]


def _k_means(sample: NDArray[np.float64], count: int) -> NDArray[np.float64]:
    centres = sample[:count].copy()
    for _ in range(LLOYD_ROUNDS):
        for centre, group in enumerate(_grouped(_costs(sample, centres).argmin(axis=1), count)):
            if len(group):
                centres[centre] = sample[group].mean(axis=0)
    return centres


def _costs(points: NDArray[np.float64], centres: NDArray[np.float64]) -> Any:
    """Squared distances, less a constant for each point. Measured from one centre, in case all lie far from zero."""
    shifted = centres - centres[0]
    return np.square(shifted).sum(axis=1) - 2 * (points - centres[0]) @ shifted.T


def _thinned(members: Ints, most: int) -> Ints:
    return np.random.default_rng(0).choice(members, min(most, len(members)), replace=False)


def _grouped(labels: Any, count: int) -> list[Ints]:
    """The places that have each label."""
    order = np.argsort(labels, kind="stable").astype(np.int32)
    return np.split(order, np.cumsum(np.bincount(labels, minlength=count))[:-1])
