"""These download the default model once, about 90 MB."""

import json
import sys

import numpy as np
import pytest

import recsvc
from recsvc.text import embedder
from recsvc.text.source import model_folder
from tests.command_line import refusal, run, run_json

PRODUCTS = "id,description\ntea,Loose green tea\ntent,A shelter for camping\nbike,Road bicycle with 21 gears\n"


@pytest.fixture(scope="module")
def model():
    return embedder.load(embedder.DEFAULT_MODEL)


@pytest.fixture
def other_model(tmp_path):
    """A local folder: the default model, but pooled by its first token and with a prompt for queries."""
    folder = tmp_path / "other-model"
    (folder / "1_Pooling").mkdir(parents=True)
    for name in ("onnx", "tokenizer.json"):
        (folder / name).symlink_to(model_folder(embedder.DEFAULT_MODEL) / name)
    (folder / "1_Pooling" / "config.json").write_text(json.dumps({"pooling_mode_cls_token": True}))
    (folder / "config_sentence_transformers.json").write_text(json.dumps({"prompts": {"query": "find: "}}))
    return folder


@pytest.fixture
def products(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "products.csv").write_text(PRODUCTS)
    return tmp_path / "products.csv"


def test_a_vector_does_not_depend_on_its_batch(model):
    texts = ["tea", "a much longer text about green tea", "tea", "東京", " ", "word " * 100_000]
    together = model.embed_documents(texts)
    assert (together.shape, together.dtype) == ((6, 384), np.float32)
    np.testing.assert_allclose(np.linalg.norm(together, axis=1), 1, atol=1e-5)
    np.testing.assert_allclose(together, [model.embed_queries([text])[0] for text in texts], atol=1e-5)
    assert model.embed_documents([]).shape == (0, 384)


def test_a_folder_brings_its_own_pooling_and_prompts(model, other_model):
    other = embedder.load(str(other_model))
    assert not np.allclose(other.embed_documents(["tea"]), model.embed_documents(["tea"]), atol=1e-2)
    np.testing.assert_allclose(other.embed_queries(["tea"]), other.embed_documents(["find: tea"]), atol=1e-5)


def test_the_default_model_does_not_follow_its_repository(model, tmp_path, monkeypatch):
    pinned = model_folder(embedder.DEFAULT_MODEL)
    repository = tmp_path / pinned.parents[1].name
    for folder in ("refs", "snapshots"):
        (repository / folder).mkdir(parents=True)
    newer = "f" * 40
    (repository / "refs" / "main").write_text(newer)
    for revision in (pinned.name, newer):
        (repository / "snapshots" / revision).symlink_to(pinned)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path))
    assert model_folder(embedder.DEFAULT_MODEL).name == pinned.name
    assert model_folder(f"{embedder.DEFAULT_MODEL}@{newer}").name == newer


def test_a_folder_without_a_model_is_refused(tmp_path):
    with pytest.raises(recsvc.FailedPrecondition, match=r"needs tokenizer\.json"):
        embedder.load(str(tmp_path))


def test_without_the_extra_the_message_gives_the_install_command(products, monkeypatch):
    monkeypatch.setattr(embedder, "load", embedder.load.__wrapped__)
    monkeypatch.delitem(sys.modules, "recsvc.text.onnx_model", raising=False)
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    assert 'pip install ".[text]"' in refusal("import documents products.csv --store shop")
    assert not products.with_name("shop").exists()
    run("import documents products.csv --text-model none --store shop")


def test_only_new_or_changed_text_is_embedded(products, model, monkeypatch):
    run("import documents products.csv --store shop")
    embedded, embed = [], model.embed_documents
    monkeypatch.setattr(model, "embed_documents", lambda texts: embedded.extend(texts) or embed(texts))
    products.write_text(PRODUCTS.replace("green", "black") + "mug,A mug\n")
    run("import documents products.csv --store shop")
    assert embedded == ["Loose black tea", "A mug"]


def test_the_model_is_changed_by_filling_a_second_store(products, other_model):
    run("import documents products.csv --store shop")
    assert run_json("similar --text 'sleep outdoors' -k 1 --store shop")["ids"] == ["tent"]
    assert "text model is" in refusal("import documents products.csv --text-model other-model --store shop")

    run("export documents texts.parquet --no-vectors --store shop")
    run("import documents texts.parquet --text-model other-model --store shop2")
    assert run_json("status --store shop2")["text_model"] == str(other_model)
    assert run_json("similar --text 'something to drink' -k 1 --store shop2")["ids"] == ["tea"]
    with recsvc.open("shop") as first, recsvc.open("shop2") as second:
        assert first.get_documents("tea")[0].vector != second.get_documents("tea")[0].vector
