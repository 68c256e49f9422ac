import csv
from datetime import UTC, datetime

import pyarrow as pa
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from recsvc import InvalidArgument
from recsvc.files.documents import read_documents
from recsvc.files.export import export_table
from recsvc.files.options import DocumentOptions, PurchaseOptions, no_progress
from recsvc.files.purchases import read_purchases
from recsvc.files.writers import write_tables
from recsvc.model.batches import document_batch, purchase_batch

FORMATS = ["csv", "csv.gz", "jsonl", "parquet"]
TRICKY = ["007", "NA", "=1+1", "'=1", "-5", " a ", "a\r\nb", '"', "@x", "\t", "Total", "id", "e\u0301", "\ufeff", "[1]"]

words = st.sampled_from(TRICKY) | st.text(st.characters(codec="utf-8", exclude_characters="\0"), min_size=1, max_size=6)
scalars = words | st.just("") | st.booleans() | st.integers(-(2**63), 2**63 - 1) | st.floats(-1e300, 1e300)
documents = st.tuples(
    words,
    st.none() | st.lists(st.floats(-(2.0**40), 2.0**40, width=32), min_size=2, max_size=2),
    st.dictionaries(words, scalars | st.lists(words, max_size=2), max_size=3),
    st.none() | words,
)
purchases = st.tuples(
    words,
    words,
    st.none() | st.datetimes(datetime(2, 1, 1), datetime(9998, 1, 1), timezones=st.just(UTC)),
    st.floats(-1e15, 1e15),
    st.none() | words,
)


@pytest.mark.parametrize("suffix", FORMATS)
@settings(max_examples=40, derandomize=True, deadline=None)
@given(rows=st.lists(documents, min_size=1, max_size=5))
@example(rows=[(word, None, {word: word}, word) for word in TRICKY])
def test_exported_documents_import_unchanged(tmp_path_factory, suffix, rows):
    batch, path = document_batch(*zip(*rows, strict=True)), tmp_path_factory.getbasetemp() / f"documents.{suffix}"
    export_table(path, batch.select(["id", "text", "attributes", "vector"]), no_progress)
    read = read_documents([path], None, DocumentOptions())
    assert document_batch(read.ids, read.vectors, read.attributes, read.texts).to_pylist() == batch.to_pylist()


@pytest.mark.parametrize("suffix", FORMATS)
@settings(max_examples=40, derandomize=True, deadline=None)
@given(rows=st.lists(purchases, min_size=1, max_size=5))
@example(rows=[(word, word, None, 1.234, word) for word in TRICKY])
def test_exported_purchases_import_unchanged(tmp_path_factory, suffix, rows):
    batch, path = purchase_batch(*zip(*rows, strict=True)), tmp_path_factory.getbasetemp() / f"purchases.{suffix}"
    export_table(path, batch, no_progress)
    assert read_purchases([path], PurchaseOptions()).batch.to_pylist() == batch.to_pylist()


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_an_export_of_nothing_imports_as_nothing(tmp_path, suffix):
    export_table(tmp_path / f"a.{suffix}", purchase_batch([], []), no_progress)
    assert len(read_purchases([tmp_path / f"a.{suffix}"], PurchaseOptions()).batch) == 0


def test_no_exported_text_is_a_formula_in_a_spreadsheet(tmp_path):
    ids = ["=1+1", "+1", "-1", "@SUM(A1)", " =1", "\t=1", "plain"]
    export_table(tmp_path / "a.csv", purchase_batch(ids, ids, weights=[-1] * len(ids)), no_progress)
    with (tmp_path / "a.csv").open(newline="") as file:
        rows = list(csv.DictReader(file))
    assert [row["item_id"] for row in rows] == [f"'{id}" for id in ids[:-1]] + ["plain"]
    assert rows[0]["weight"] == "-1"


def test_an_interrupted_export_leaves_the_old_file(tmp_path):
    def tables():
        yield pa.table({"a": [1]})
        raise KeyboardInterrupt

    (tmp_path / "a.csv").write_text("old")
    with pytest.raises(KeyboardInterrupt):
        write_tables(tmp_path / "a.csv", pa.schema({"a": pa.int64()}), tables())
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


def test_an_unknown_format_is_refused(tmp_path):
    with pytest.raises(InvalidArgument, match=r"\.parquet, \.csv or \.jsonl"):
        export_table(tmp_path / "a.xlsx", purchase_batch([], []), no_progress)
