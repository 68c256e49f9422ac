"""A matrix saved by NumPy, with one vector in each row."""

from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from recsvc.errors import InvalidArgument
from recsvc.files.readers.source import Source
from recsvc.model.arguments import as_floats


def read_matrix(path: Path) -> NDArray[np.float32]:
    source = Source(path)
    try:
        array = np.lib.format.read_array(source.bytes()) if source.gzipped else np.lib.format.open_memmap(path, "r")
        return as_floats(np.asarray(array), axes=2)
    except InvalidArgument as error:
        raise InvalidArgument(f"{path}: {error}") from None
    except (OSError, ValueError, EOFError) as error:
        raise InvalidArgument(f"{path} is not a whole .npy file of numbers: {error}") from None
