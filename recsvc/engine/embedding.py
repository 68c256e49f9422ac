"""When text becomes a vector: always with the store's one model, and only where the text is new."""

from typing import Final

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from recsvc.engine.document_view import DocumentView
from recsvc.errors import FailedPrecondition
from recsvc.model.batches import vector_column, vectors_of
from recsvc.text import embedder
from storage.manifest import Manifest

# As a store's model: texts are kept, but never embedded.
NO_MODEL: Final = "none"


def model_for(manifest: Manifest, batch: pa.Table) -> str | None:
    """The model for the batch's texts that lack a vector, if it has any. Users' own vectors rule out the default."""
    if not _lacking(batch).any() or manifest.text_model == NO_MODEL:
        return None
    has_vectors = manifest.dimension is not None or batch["vector"].null_count < len(batch)
    return manifest.text_model or (None if has_vectors else embedder.DEFAULT_MODEL)


def embed_documents(model: str, batch: pa.Table, stored: DocumentView) -> pa.Table:
    rows = np.flatnonzero(_lacking(batch))
    ids, texts = (batch[name].take(rows).to_pylist() for name in ("id", "text"))
    vectors = [stored.vector(id) if stored.text(id) == text else None for id, text in zip(ids, texts, strict=True)]
    if new_texts := [text for text, vector in zip(texts, vectors, strict=True) if vector is None]:
        embedded = iter(embedder.load(model).embed_documents(new_texts))
        vectors = [next(embedded) if vector is None else vector for vector in vectors]
    made = np.array(vectors)

    given_rows, given = vectors_of(batch)
    if (dimension := given.shape[1] or stored.manifest.dimension or made.shape[1]) != made.shape[1]:
        raise FailedPrecondition(f"{model} makes vectors of dimension {made.shape[1]}, and the others have {dimension}")
    if len(given):
        rows = np.concatenate((rows, given_rows))
        made = np.concatenate((made, given))[np.argsort(rows)]
    present = np.zeros(len(batch), bool)
    present[rows] = True
    return batch.set_column(batch.schema.get_field_index("vector"), "vector", vector_column(made, present))


def embed_queries(manifest: Manifest, texts: list[str]) -> NDArray[np.float32]:
    is_blank = manifest.text_model is None and manifest.dimension is None
    model = embedder.DEFAULT_MODEL if is_blank else manifest.text_model
    if model is None or model == NO_MODEL:
        raise FailedPrecondition(
            "this store has no text model, so it can't be searched by text. "
            "Search by vector or id, or name the model that made its vectors when you create the store"
        )
    return embedder.load(model).embed_queries(texts) if texts else np.empty((0, 0), np.float32)


def _lacking(batch: pa.Table) -> NDArray[np.bool_]:
    lacking: NDArray[np.bool_] = batch["vector"].is_null().to_numpy() & batch["text"].is_valid().to_numpy()
    return lacking
