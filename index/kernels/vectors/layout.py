"""The memory that kernels and compiled code share. Kernels get these records by address."""

from typing import Final

import numpy as np

# Metrics.
COSINE: Final = 0
L2: Final = 1
DOT: Final = 2
METRICS: Final = {"cosine": COSINE, "l2": L2, "dot": DOT}

# How a row is stored: as a code of 4 or 8 bits a coordinate, or as the vector itself.
NIBBLES: Final = 0
BYTES: Final = 1
FLOAT32: Final = 2
FLOAT16: Final = 3
UINT8: Final = 4
INT8: Final = 5
VECTOR_KINDS: Final = {"float32": FLOAT32, "float16": FLOAT16, "uint8": UINT8, "int8": INT8}

CACHE_LINE: Final = 64
# Rows of codes are padded with zeros to whole blocks. A block of nibbles holds 64 coordinates in the low halves of
# its bytes, then 64 in the high halves.
NIBBLE_BLOCK: Final = 64
BYTE_BLOCK: Final = 32
# A projection yields this many coordinates at a time, and its matrix is padded to match.
PROJECTION_BLOCK: Final = 64

# A lane holds one query, in a slot for each form: as given, as a code, and as a code in the JL layers' space.
EXACT_SLOT: Final = 0
CODE_SLOT: Final = 1
JL_SLOT: Final = 2
SLOTS: Final = 3
# A slot starts with two numbers that weigh the query, and its coordinates follow.
SLOT_HEADER: Final = 64

# Queries that advance together, so that their cache misses overlap and they share each kernel call. Each has one
# bit in a byte of the visited set.
LANES: Final = 8
# The most nodes that a lane expands in one step.
MAX_PICKS: Final = 4

# A key packs a candidate into an int64 that sorts by cost, then node: cost << 32 | node << 1 | expanded.
NO_BOUND: Final = 0x7FFFFFFFFFFFFFFF
NODE_BITS: Final = 0xFFFFFFFF


def _record(integers: str, floats: str = "") -> np.dtype[np.void]:
    return np.dtype([(name, np.int64) for name in integers.split()] + [(name, np.float64) for name in floats.split()])


# Rows to measure. `stride` is in bytes, and `slot` is the form of the query that they are measured against.
SPACE: Final = _record("rows count stride dimension kind metric slot")
# A space with `degree` links a row, and the number of each node in the layer below.
LAYER: Final = _record("space links degree below is_bottom")
# The way from a vector to a code: subtract `centre`, multiply by `scale`, and project by `matrix` if there is one.
CODEC: Final = _record("inputs outputs centre matrix kind", "scale matrix_scale")
# A search's scratch memory, described in index/documents/search/desk.py.
DESK: Final = _record(
    "queries slot_bytes coordinates pairs picks bounds left_out fresh_counts unsorted found found_counts found_stride "
    "pools pool_stride sizes best_scores seen seen_size trail trail_length trail_limit trail_lost layer lanes"
)
