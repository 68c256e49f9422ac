"""Finds a sentence-embedding model and loads it, once per process."""

from collections.abc import Callable, Sequence
from contextvars import ContextVar
from functools import cache
from pathlib import Path
from typing import Final, Protocol

import numpy as np
from numpy.typing import NDArray

from recsvc.errors import FailedPrecondition

DEFAULT_MODEL: Final = "Xenova/all-MiniLM-L6-v2"


# Told the stage, the texts done and their total by whatever is embedded in this context.
progress: Final[ContextVar[Callable[[str, int, int], None] | None]] = ContextVar("progress", default=None)


class Embedder(Protocol):
    """Both methods give one row of unit length per text. Safe to share between threads."""

    def embed_documents(self, texts: Sequence[str]) -> NDArray[np.float32]: ...

    def embed_queries(self, texts: Sequence[str]) -> NDArray[np.float32]: ...


def model_name(model: str) -> str:
    """The name for a store to record: a folder by its full path, so that it is found from anywhere."""
    folder = Path(model).expanduser()
    return str(folder.absolute()) if model and folder.is_dir() else model


@cache
def load(model: str) -> Embedder:
    """`model` is a local folder, or a Hugging Face id, which is downloaded on first use."""
    try:
        from recsvc.text.onnx_model import OnnxModel
        from recsvc.text.source import model_folder
    except ImportError as error:
        raise FailedPrecondition(
            f'embedding text needs the text extra ({error}): run pip install ".[text]" in recsvc\'s source folder. '
            "To keep texts without embedding them, set the text model to none (--text-model none)"
        ) from error
    return OnnxModel(model_folder(model))
