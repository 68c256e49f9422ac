"""The way from a vector to its code: centre, scale, perhaps project, and round to a grid of 16 or 256 steps.

Every coordinate shares one step, so distances between codes are distances between vectors, scaled.
"""

from typing import Any, Final

import numpy as np
from numpy.typing import NDArray

from index.building import Arrays, Facts
from index.documents.spaces import Floats, Rows, address_of, aligned_zeros, chunks, lengths, round_up
from index.kernels.vectors import layout

NIBBLE_MIDDLE: Final = 7.5


class Codec:
    """`matrix` is int8 [outputs, inputs], to be multiplied by `matrix_scale`; without rows, nothing is projected."""

    def __init__(
        self, bits: int, unit: bool, centre: NDArray[np.float64], scale: float, matrix: Rows, matrix_scale: float
    ) -> None:
        self.bits = bits
        # Whether vectors are first scaled to unit length, as for the cosine.
        self.unit = unit
        self.centre = np.ascontiguousarray(centre, np.float64)
        self.scale = scale
        self.matrix = matrix
        self.matrix_scale = matrix_scale
        self.inputs: int = len(centre)
        self.outputs: int = len(matrix) or self.inputs
        self._blocks = _in_blocks(matrix)
        kind = layout.NIBBLES if bits == 4 else layout.BYTES
        blocks = address_of(self._blocks) if len(matrix) else 0
        fields = (self.inputs, self.outputs, address_of(self.centre), blocks, kind, scale, matrix_scale)
        self._record = np.array(fields, layout.CODEC)
        self.address: object = address_of(self._record)

    def coordinates(self, vectors: Rows) -> Floats:
        """In steps of the grid, from its middle."""
        points = vectors / lengths(vectors)[:, None] if self.unit else vectors.astype(np.float64)
        points -= self.centre
        points *= self.scale
        scaled: Floats = np.clip(points, -1e30, 1e30, out=points).astype(np.float32)
        return self._projected(scaled)

    def directions(self, vectors: Rows) -> Floats:
        """Where vectors point, along the codes' axes: all that matters of a query under the dot product."""
        return self._projected((vectors / np.maximum(lengths(vectors), 1e-300)[:, None]).astype(np.float32))

    def _projected(self, points: Floats) -> Floats:
        if not len(self.matrix):
            return points
        projected: Floats = points @ np.multiply(self.matrix.T, self.matrix_scale, dtype=np.float32)
        return projected

    def encode(self, vectors: Rows) -> Rows:
        codes = empty_codes(len(vectors), self.outputs, self.bits)
        for part in chunks(len(vectors), self.inputs):
            pack(self.coordinates(vectors[part]), codes[part])
        return codes

    def as_second(self) -> "Codec":
        """To follow another codec, whose coordinates the kernel projects as they are."""
        return Codec(self.bits, False, np.zeros(self.inputs), 1.0, self.matrix, self.scale * self.matrix_scale)

    def arrays(self, name: str) -> Arrays:
        return {f"{name}.centre": self.centre, f"{name}.matrix": self.matrix}

    def facts(self) -> Facts:
        return {"bits": self.bits, "unit": self.unit, "scale": self.scale, "matrix_scale": self.matrix_scale}


def load_codec(name: str, arrays: Arrays, facts: Facts) -> Codec:
    centre, matrix = arrays[f"{name}.centre"], arrays[f"{name}.matrix"]
    if centre.ndim != 1 or matrix.dtype != np.int8 or matrix.shape[1:] != centre.shape or len(matrix) > len(centre):
        raise ValueError(f"the projection of {name} has the wrong shape")
    return Codec(facts["bits"], facts["unit"], centre, facts["scale"], matrix, facts["matrix_scale"])


def code_bytes(outputs: int, bits: int) -> int:
    return round_up(outputs, 2 * layout.NIBBLE_BLOCK) // 2 if bits == 4 else round_up(outputs, layout.BYTE_BLOCK)


def empty_codes(count: int, outputs: int, bits: int) -> Rows:
    return aligned_zeros((count, code_bytes(outputs, bits)), np.uint8 if bits == 4 else np.int8)


def on_grid(coordinates: Any, bits: int) -> Any:
    """The nearest point that a code can stand for."""
    if bits == 4:
        return np.clip(np.floor(coordinates) + 0.5, -NIBBLE_MIDDLE, NIBBLE_MIDDLE)
    return np.clip(np.rint(coordinates), -127, 127)


def pack(coordinates: Floats, codes: Rows) -> None:
    count, outputs = coordinates.shape
    if codes.dtype == np.int8:
        codes[:, :outputs] = on_grid(coordinates, 8)
        return
    nibbles = np.zeros((count, 2 * codes.shape[1]), np.uint8)
    nibbles[:, :outputs] = on_grid(coordinates, 4) + NIBBLE_MIDDLE
    halves = nibbles.reshape(count, -1, 2, layout.NIBBLE_BLOCK)
    codes[:] = (halves[:, :, 0] + halves[:, :, 1] * np.uint8(16)).reshape(count, -1)


def _in_blocks(matrix: Rows) -> Rows:
    """[block, pair of inputs, output, 2]: the order in which the kernel reads it."""
    outputs, inputs = matrix.shape
    blocks, pairs = -(-outputs // layout.PROJECTION_BLOCK), round_up(inputs, 4) // 2
    padded = np.zeros((blocks * layout.PROJECTION_BLOCK, 2 * pairs), np.int8)
    padded[:outputs, :inputs] = matrix
    out = aligned_zeros((blocks, pairs, layout.PROJECTION_BLOCK, 2), np.int8)
    out[:] = padded.reshape(blocks, layout.PROJECTION_BLOCK, pairs, 2).transpose(0, 2, 1, 3)
    return out
