"""Fitting a codec to a sample of the vectors: its centre, its axes and the step of its grid."""

from typing import Any, Final

import numpy as np
from numpy.typing import NDArray

from index.documents.codes.codec import Codec, on_grid
from index.documents.spaces import Floats, Rows, lengths

SAMPLE_ROWS: Final = 4096
GRID_VALUES: Final = 1 << 16
# Rows this many times farther out than most are clipped, and don't get to stretch the grid.
OUTLIER_FACTOR: Final = 6.0
AXIS_ROUNDS: Final = 3


class Cloud:
    """A sample without its outliers, centred, and scaled to where float32 is at ease."""

    def __init__(self, vectors: Rows, unit: bool) -> None:
        self.unit = unit
        rows = vectors[:: -(-len(vectors) // SAMPLE_ROWS)].astype(np.float64)
        if unit:
            rows /= lengths(rows)[:, None]
        radii = lengths(rows - np.median(rows[:: -(-len(rows) // 256)], axis=0))
        rows = rows[radii <= OUTLIER_FACTOR * np.quantile(radii, 0.95)]
        self.mean: NDArray[np.float64] = rows.mean(axis=0)
        rows -= self.mean
        self.radius = float(np.abs(rows).max()) or 1.0
        self.points: Floats = (rows / self.radius).astype(np.float32)

    def plain_codec(self, bits: int) -> Codec:
        """Each coordinate as it is, around the middle of its range. Queries need no projection."""
        rows = self.points[:: -(-len(self.points) // 1024)]
        # With 16 steps it pays to clip the tails.
        tail = 0.005 if bits == 4 else 0.0
        middle = np.quantile(rows, [tail, 1 - tail], axis=0).mean(axis=0)
        scale = _best_scale(rows - middle, bits) / self.radius
        return Codec(bits, self.unit, self.mean + middle * self.radius, scale, np.empty((0, len(middle)), np.int8), 1.0)

    def projected_codec(self, axes: Floats, bits: int) -> Codec:
        """Coordinates along the rows of `axes`."""
        matrix = np.rint(axes * (127 / np.abs(axes).max())).astype(np.int8)
        matrix_scale = _best_scale(self.points @ matrix.T.astype(np.float32), bits)
        return Codec(bits, self.unit, self.mean, 1 / self.radius, matrix, matrix_scale)

    def principal_axes(self, count: int) -> Floats:
        """The directions of most variance, strongest first, by subspace iteration."""
        points = self.points
        basis = np.random.default_rng(0).standard_normal((points.shape[1], count), np.float32)
        for _ in range(AXIS_ROUNDS):
            basis = np.linalg.qr(points.T @ (points @ basis))[0]
        spread = points @ basis
        axes: Floats = (basis @ np.linalg.eigh(spread.T @ spread)[1][:, ::-1]).T
        return axes


def evened(axes: Floats) -> Floats:
    """The same subspace, turned at random so that every coordinate has about the same spread and one step suits all."""
    turn: Floats = np.linalg.qr(np.random.default_rng(0).standard_normal((len(axes), len(axes)), np.float32))[0]
    return turn @ axes


def _best_scale(coordinates: Any, bits: int) -> float:
    """The scale with the least squared error, between rounding and clipping."""
    widest = float(np.abs(coordinates).max()) or 1.0
    values = coordinates[:: -(-coordinates.size // GRID_VALUES)]
    unclipped = (8 if bits == 4 else 127) / widest
    # With 256 steps there is precision to spare for the values that the sample missed.
    scales = unclipped * (np.geomspace(1, 6, 16) if bits == 4 else np.geomspace(0.9, 2, 6))
    errors = [np.square(on_grid(values * scale, bits) / scale - values).sum() for scale in scales.astype(np.float32)]
    return float(scales[np.argmin(errors)])
