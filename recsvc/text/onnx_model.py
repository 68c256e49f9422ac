"""A transformer on ONNX Runtime, with the pooling and prompts that its sentence-transformers files name."""

import json
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, Final

import numpy as np
import onnxruntime
from numpy.typing import NDArray
from tokenizers import CompiledTokenizer, Tokenizer, Truncation

from recsvc.errors import FailedPrecondition
from recsvc.text.embedder import progress
from recsvc.text.source import graph_file

_DEFAULT_MAX_TOKENS: Final = 256
_TOKENS_PER_RUN: Final = 2_048
_TEXTS_TOKENIZED_AT_ONCE: Final = 8_192
# No text needs more characters than this to fill the model's window, so the rest is not worth tokenizing.
_CHARACTERS_PER_TOKEN: Final = 32


class OnnxModel:
    def __init__(self, folder: Path) -> None:
        options = onnxruntime.SessionOptions()
        # Spinning threads would take the cores from searches between two texts.
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        try:
            self._session = onnxruntime.InferenceSession(str(graph_file(folder)), options, ["CPUExecutionProvider"])
            self._max_tokens = _config(folder / "sentence_bert_config.json").get("max_seq_length", _DEFAULT_MAX_TOKENS)
            self._tokenizer = _tokenizer(folder / "tokenizer.json", self._max_tokens)
            self._pooling = _config(folder / "1_Pooling" / "config.json")
            self._prompts = _config(folder / "config_sentence_transformers.json").get("prompts", {})
            self._inputs = [node.name for node in self._session.get_inputs()]
            outputs = [node.name for node in self._session.get_outputs()]
            self._output = "sentence_embedding" if "sentence_embedding" in outputs else outputs[0]
            self._dimension = self._run([self._tokenizer.encode("text").ids]).shape[1]
        except Exception as error:  # Neither library has a narrower base class.
            raise FailedPrecondition(f"the text model in {folder} can't be loaded: {error}") from error

    def embed_documents(self, texts: Sequence[str]) -> NDArray[np.float32]:
        return self._embed(texts, self._prompts.get("document") or self._prompts.get("passage", ""))

    def embed_queries(self, texts: Sequence[str]) -> NDArray[np.float32]:
        return self._embed(texts, self._prompts.get("query", ""))

    def _embed(self, texts: Sequence[str], prompt: str) -> NDArray[np.float32]:
        """Catalogues repeat themselves, so each distinct text is embedded once."""
        places = {text: place for place, text in enumerate(dict.fromkeys(texts))}
        distinct = [prompt + text[: self._max_tokens * _CHARACTERS_PER_TOKEN] for text in places]
        vectors = np.empty((len(distinct), self._dimension), np.float32)
        report, done = progress.get(), 0
        for start in range(0, len(distinct), _TEXTS_TOKENIZED_AT_ONCE):
            encodings = self._tokenizer.encode_batch(distinct[start : start + _TEXTS_TOKENIZED_AT_ONCE])
            tokens = [encoding.ids for encoding in encodings]
            for rows in _runs_of_one_length(tokens):
                vectors[start + rows] = self._run([tokens[row] for row in rows])
                done += len(rows)
                if report:
                    report("Embedding texts", done, len(distinct))
        return vectors[[places[text] for text in texts]]

    def _run(self, tokens: list[list[int]]) -> NDArray[np.float32]:
        ids = np.array(tokens, np.int64)
        known = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
        (states,) = self._session.run([self._output], {name: known[name] for name in self._inputs})
        pooled = states if states.ndim == 2 else self._pool(states)
        return np.asarray(pooled / np.linalg.norm(pooled, axis=1, keepdims=True), np.float32)

    def _pool(self, states: NDArray[np.float32]) -> Any:
        if self._pooling.get("pooling_mode_cls_token"):
            return states[:, 0]
        if self._pooling.get("pooling_mode_lasttoken"):
            return states[:, -1]
        return states.mean(axis=1)


def _tokenizer(path: Path, max_tokens: int) -> CompiledTokenizer:
    tokenizer = Tokenizer.from_file(path)
    tokenizer.padding = None
    tokenizer.truncation = Truncation(max_tokens)
    return tokenizer.compile()


def _runs_of_one_length(tokens: list[list[int]]) -> Iterator[NDArray[np.int64]]:
    """Texts of one length need no padding, which would cost as much as real tokens."""
    lengths = np.array([len(ids) for ids in tokens])
    for length in np.unique(lengths):
        rows = np.flatnonzero(lengths == length)
        step = max(1, _TOKENS_PER_RUN // length)
        for start in range(0, len(rows), step):
            yield rows[start : start + step]


def _config(path: Path) -> dict[str, Any]:
    return dict(json.loads(path.read_bytes())) if path.is_file() else {}
