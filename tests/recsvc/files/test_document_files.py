import gzip
import json
from datetime import date
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from recsvc import InvalidArgument, InvalidRow
from recsvc.files.documents import read_documents
from recsvc.files.options import DocumentOptions
from recsvc.model.batches import document_batch


@pytest.fixture
def read(tmp_path):
    def read(content, name="items.csv", vectors=None, **options):
        (tmp_path / name).write_text(content, "utf-8")
        return read_documents([tmp_path / name], vectors, DocumentOptions(**options))

    return read


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["12", "1.5", "$1,299.00", "", "n/a"], [12, 1.5, 1299.0, None, None]),
        (["12,5", "1.299,00 €"], [12.5, 1299.0]),
        (["1", "2", "3", "call us"], [1, 2, 3, "call us"]),
        (["38", "XL"], ["38", "XL"]),
        (["01234", "99999"], ["01234", "99999"]),
        (["1234567890123456789"], [1234567890123456789]),
        (["1", "99999999999999999999"], ["1", "99999999999999999999"]),
        (["173 162 171"], ["173 162 171"]),
        (["TRUE", "false", ""], [True, False, None]),
        (["DE", "NA"], ["DE", "NA"]),
        (['["a", "b"]', "[]"], [["a", "b"], []]),
        (["['a', \"it's\"]", "['b' 'c']", "[]"], [["a", "it's"], ["b", "c"], []]),
        (["t", "f"], [True, False]),
        (["F"], ["F"]),
        (["'-2", "5"], [-2, 5]),
        (["Acme", "NULL", "\\N"], ["Acme", None, None]),
        (["[new] tea"], ["[new] tea"]),
        (["Mu\u0308ller"], ["Müller"]),
    ],
)
def test_a_csv_column_gets_the_type_that_its_values_show(read, cells, values):
    quoted = [cell.replace('"', '""') for cell in cells]
    documents = read("id,x\n" + "".join(f'{row},"{cell}"\n' for row, cell in enumerate(quoted)))
    found = [attributes.get("x") for attributes in documents.attributes]
    assert [(value, type(value)) for value in found] == [(value, type(value)) for value in values]


def test_the_summary_tells_of_a_column_with_mixed_types(read):
    assert read("id,price\na,1\nb,2\nc,3\nd,ask\n").columns["price"] == "attribute (3 number, 1 string)"


def test_flags_settle_a_column(read):
    content = 'id,size,tags,secret\na,"1,000",red | green,x\n'
    with pytest.raises(InvalidArgument, match=r"line 2, column 'size'.*--decimal.*--string-column"):
        read(content)
    documents = read(content, string_columns=["size"], list_columns=["tags"], ignored_columns=["secret"])
    assert documents.attributes == [{"size": "1,000", "tags": ["red", "green"]}]
    with pytest.raises(InvalidArgument, match="no column is named 'colour'"):
        read(content, ignored_columns=["colour"])


def test_a_list_is_split_at_spaces_only_on_request(read):
    content = "id,tags\na,light blue\n"
    assert read(content, list_columns=["tags"]).attributes == [{"tags": ["light blue"]}]
    assert read(content, list_columns=["tags"], list_separator=" ").attributes == [{"tags": ["light", "blue"]}]


@pytest.mark.parametrize("content", ["id,kind,form\na,article,text\n", ",id,kind\n0,a,article\n1,item,text\n"])
def test_data_that_holds_column_names_is_not_taken_for_the_header(read, content):
    assert read(content).ids[0].as_py() == "a"


def test_a_rare_json_key_stays_with_its_row(read):
    content = '{"id": "a"}\n{"id": "b", "rare": 1}\n'
    assert read(content, "items.jsonl").attributes == [{}, {"rare": 1}]
    with pytest.raises(InvalidArgument, match=r"line 3, column 'rare'.*--ignore-column"):
        read(content + '{"id": "c", "rare": [[1]]}', "items.jsonl")


def test_title_and_description_make_up_the_text(read):
    content = "SKU,Name,Description\na,Tea,Green and loose\nb,Mug,\nc,,\n"
    documents = read(content)
    assert documents.texts.to_pylist() == ["Tea\nGreen and loose", "Mug", None]
    assert documents.attributes == [{"Name": "Tea"}, {"Name": "Mug"}, {}]
    assert read(content, text_columns=["description"]).texts.to_pylist() == ["Green and loose", None, None]
    assert read(content, text_columns=[""]).texts.null_count == 3


def test_json_keeps_each_value_as_it_is(read):
    records = [
        {"id": 1, "day": "2026-01-02", "size": 38, "box": {"width": 2}, "embedding": [1, 0.5]},
        {"id": "01", "size": "XL", "codes": [4, 5], "attributes": {"id": "inner"}},
    ]
    documents = read("\n".join(map(json.dumps, records)), "items.jsonl")
    assert documents.ids.to_pylist() == ["1", "01"]
    assert documents.vectors.to_pylist() == [[1, 0.5], None]
    assert documents.attributes == [
        {"day": "2026-01-02", "size": 38, "box.width": 2},
        {"size": "XL", "codes": ["4", "5"], "id": "inner"},
    ]


def test_parquet_types_become_attribute_types(tmp_path):
    columns = {
        "id": pa.array(["a", "b"]).dictionary_encode(),
        "vector": pa.array([[1, 2], [3, 4]], pa.list_(pa.float64(), 2)),
        "price": [Decimal("1.50"), None],
        "rating": [float("nan"), 4.5],
        "added": [date(2026, 1, 2), None],
    }
    pq.write_table(pa.table(columns), tmp_path / "a.parquet")
    documents = read_documents([tmp_path / "a.parquet"], None, DocumentOptions())
    assert documents.vectors.to_pylist() == [[1, 2], [3, 4]]
    assert documents.attributes == [{"price": 1.5, "added": "2026-01-02"}, {"rating": 4.5}]


def test_vectors_in_csv_cells(read):
    assert read('id,vector\na,"[1, 2.5]"\nb,[3 4e0]\nc,\n').vectors.to_pylist() == [[1, 2.5], [3, 4], None]
    with pytest.raises(InvalidArgument, match="line 2, column 'vector'"):
        read("id,vector\na,[1 2 ... 9]\n")


def test_vectors_beside_a_table_must_match_its_rows(read, tmp_path):
    np.save(tmp_path / "v.npy", np.asfortranarray([[1, 2], [3, 4]], np.float16))
    assert read("id\na\nb\n", vectors=tmp_path / "v.npy").vectors.to_pylist() == [[1, 2], [3, 4]]
    with pytest.raises(InvalidArgument, match="2 vectors for 3 documents"):
        read("id\na\nb\nc\n", vectors=tmp_path / "v.npy")


def test_bare_vectors_are_numbered_through_all_files(tmp_path):
    np.save(tmp_path / "v.npy", np.eye(2))
    (tmp_path / "w.npy.gz").write_bytes(gzip.compress((tmp_path / "v.npy").read_bytes()))
    documents = read_documents([tmp_path / "v.npy", tmp_path / "w.npy.gz"], None, DocumentOptions())
    assert documents.ids.to_pylist() == ["0", "1", "2", "3"]
    assert documents.vectors.to_pylist() == [[1, 0], [0, 1]] * 2


@pytest.mark.parametrize("array", [np.ones(3), np.array([["a"]]), np.array([[{}]], object)])
def test_an_array_that_is_no_matrix_of_numbers_is_refused(tmp_path, array):
    np.save(tmp_path / "v.npy", array)
    with pytest.raises(InvalidArgument, match=r"v\.npy"):
        read_documents([tmp_path / "v.npy"], None, DocumentOptions())


def test_a_row_that_the_store_refuses_is_traced_to_its_file_and_line(tmp_path):
    (tmp_path / "a.csv").write_text("id,embedding\na,[1 2]\n")
    (tmp_path / "b.jsonl").write_text('{"id": "b", "vector": [1, 2]}\n\n{"id": "c", "vector": [1]}\n')
    documents = read_documents([tmp_path / "a.csv", tmp_path / "b.jsonl"], None, DocumentOptions())
    with pytest.raises(InvalidRow) as refusal:
        document_batch(documents.ids, documents.vectors)
    assert "b.jsonl, line 3, column 'vector': the vector of 'c' has dimension 1" in str(documents.locate(refusal.value))
