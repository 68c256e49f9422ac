"""Johnson-Lindenstrauss layers: an upper layer of n nodes routes in ceil(8 ln n / epsilon^2) Gaussian coordinates.

The layers share one matrix, each taking as many of its first rows as it needs. Those rows are themselves a Gaussian
projection, so the lemma holds for each layer, and a query is projected once for all of them.
"""

import math

import numpy as np

from index.documents.codes.codec import Codec
from index.documents.codes.fitting import Cloud
from index.documents.settings import DocumentSettings
from index.documents.spaces import Rows


def jl_dimension(count: int, epsilon: float) -> int:
    return math.ceil(8 * math.log(max(count, 2)) / epsilon**2)


def layer_dimension(count: int, searched: int, settings: DocumentSettings) -> int:
    """The dimension that an upper layer of `count` nodes routes in, when the bottom layer's is `searched`."""
    projected = jl_dimension(count, settings.epsilon)
    limit = {"auto": searched // 2, "on": searched - 1, "off": 0}[settings.jl]
    return projected if projected <= limit else searched


def gaussian_codec(points: Rows, unit: bool, outputs: int, bits: int) -> Codec:
    matrix = np.random.default_rng(0).standard_normal((outputs, points.shape[1]), np.float32)
    return Cloud(points, unit).projected_codec(matrix, bits)
