"""Where a model's files are: in a local folder, or in the Hugging Face cache."""

from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Final

from huggingface_hub import snapshot_download

from recsvc.errors import FailedPrecondition
from recsvc.text.embedder import DEFAULT_MODEL

_GRAPHS: Final = ("onnx/model.onnx", "model.onnx")
# Every machine must embed as the one that filled the store did, whatever is published under the name later.
_PINNED: Final = {DEFAULT_MODEL: "751bff37182d3f1213fa05d7196b954e230abad9"}
# Large graphs keep their weights in a second file, such as model.onnx_data.
_WANTED: Final = ["*.json", *(f"{graph}*" for graph in _GRAPHS)]


def model_folder(model: str) -> Path:
    local = Path(model).expanduser()
    folder = local if local.is_dir() else _download(model)
    if not _is_complete(folder):
        raise FailedPrecondition(f"the text model {model!r} needs tokenizer.json, and {' or '.join(_GRAPHS)}")
    return folder


def graph_file(folder: Path) -> Path | None:
    return next((folder / graph for graph in _GRAPHS if (folder / graph).is_file()), None)


def _is_complete(folder: Path) -> bool:
    return graph_file(folder) is not None and (folder / "tokenizer.json").is_file()


def _download(model: str) -> Path:
    repository, _, revision = model.partition("@")
    fetch = partial(snapshot_download, repository, revision=revision or _PINNED.get(model), allow_patterns=_WANTED)
    # The cached copy comes first: it needs no network, and a newer revision wouldn't match the stored vectors.
    with suppress(OSError, ValueError):
        cached = Path(fetch(local_files_only=True))
        if _is_complete(cached):
            return cached
    try:
        return Path(fetch())
    except (OSError, ValueError) as error:
        cause = str(error).strip().partition("\n")[0]
        raise FailedPrecondition(
            f"the text model {model!r} is not a folder, and can't be downloaded from Hugging Face: {cause}"
        ) from error
