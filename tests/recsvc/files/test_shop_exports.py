"""Product lists and orders as shops, databases and pandas write them."""

import json

import pytest

from recsvc import InvalidArgument
from recsvc.files.documents import read_documents
from recsvc.files.options import DocumentOptions, PurchaseOptions
from recsvc.files.purchases import read_purchases

SHOPIFY_ROWS = """
tea,Green tea,<p>Loose &amp; <b>fr</b>esh</p>,Acme,"tea, organic",S,'1001,4.00,5.00,a.jpg
tea,,,,,L,'1002,9.00,,
tea,,,,,,,,,b.jpg
mug,Mug,,,,Default Title,MUG,12.00,,
"""


@pytest.fixture
def read(tmp_path):
    def read(content, name="items.csv", **options):
        (tmp_path / name).write_text(content, "utf-8")
        return read_documents([tmp_path / name], None, DocumentOptions(**options))

    return read


@pytest.mark.parametrize(
    "header",
    [
        "Handle,Title,Body (HTML),Vendor,Tags,Option1 Value,Variant SKU,Price,Was,Image Src",
        "URL handle,Title,Description,Vendor,Tags,Option1 value,SKU,Price,Was,Product image URL",
    ],
)
def test_each_shopify_variant_is_a_whole_document(read, header):
    documents = read(header + SHOPIFY_ROWS)
    assert documents.ids.to_pylist() == ["1001", "1002", "MUG"]
    assert documents.texts.to_pylist() == ["Green tea\nLoose & fresh"] * 2 + ["Mug"]
    assert [[row.get(name) for name in ("Vendor", "Tags", "Price", "Was")] for row in documents.attributes] == [
        ["Acme", ["tea", "organic"], 4, 5],
        ["Acme", ["tea", "organic"], 9, None],
        [None, None, 12, None],
    ]
    assert "rows skipped for lack of one: 1" in " ".join(documents.columns.values())


@pytest.mark.parametrize(
    ("cell", "text"),
    [
        ("<p>One</p>\\n<ul><li>two</li><li>three</li></ul>", "One two three"),
        ("<style>p {color: red}</style><div>Shown</div>", "Shown"),
        ("<p></p>", None),
        ("A vector<int> in a <div>", "A vector<int> in a <div>"),
    ],
)
def test_a_description_loses_its_markup_and_a_text_does_not(read, cell, text):
    assert read(f"id,description\na,{cell}\n").texts.to_pylist() == [text]
    assert read(f"id,text\na,{cell}\n").texts.to_pylist() == [cell]


def test_a_short_description_is_part_of_the_text(read):
    assert read("ID,Name,Short description,Description\n1,Hat,Warm,Of wool\n").texts[0].as_py() == "Hat\nWarm\nOf wool"


@pytest.mark.parametrize("cell", ["a|b c", "a, b c", '["a", "b c"]', "['a', 'b c']", '{a,"b c"}'])
def test_tags_are_a_list_however_they_are_written(read, cell):
    row = 'x,"{}"\n'.format(cell.replace('"', '""'))
    assert read(f"id,Tags\n{row}").attributes == [{"Tags": ["a", "b c"]}]
    assert read(f"id,sizes\n{row}", list_columns=["sizes"]).attributes == [{"sizes": ["a", "b c"]}]
    assert read(f"id,Tags\n{row}", string_columns=["tags"]).attributes == [{"Tags": cell}]


def test_a_database_null_is_no_description_or_vector(read):
    documents = read("id,name,description,embedding\nNULL,Tea,NULL,\\N\n")
    assert [column[0].as_py() for column in (documents.ids, documents.texts, documents.vectors)] == [
        "NULL",
        "Tea",
        None,
    ]


def test_a_list_of_numpy_floats_is_a_vector(read):
    assert read('id,vector\na,"[np.float32(0.5), np.float32(-2.0)]"\n').vectors.to_pylist() == [[0.5, -2]]


@pytest.mark.parametrize(("prefix", "first"), [("", 0), ("emb_", 1)])
def test_numbered_columns_are_a_vector(read, prefix, first):
    content = f"id,price,{','.join(f'{prefix}{first + at}' for at in range(12))}\na,3,{','.join(['0.5'] * 11)},2\n"
    documents = read(content)
    assert (documents.vectors.to_pylist(), documents.attributes) == ([[0.5] * 11 + [2]], [{"price": 3}])
    assert len(documents.columns) == 3
    assert len(read(content, vector_column="").attributes[0]) == 13


@pytest.mark.parametrize("indent", [None, 2])
def test_an_answer_of_a_shop_api_is_unwrapped(read, indent):
    answer = {"products": [{"id": 1}, {"id": 2}], "total": 2}
    assert read(json.dumps(answer, indent=indent), "items.json").ids.to_pylist() == ["1", "2"]
    with pytest.raises(InvalidArgument, match="'products'"):
        read(json.dumps({"id": "a", **answer}, indent=indent), "items.json")


def test_rows_without_an_id_are_skipped_on_request(read):
    content = '{"rare": 0}\n{"id": "a"}\n{"id": "b", "rare": 2}\n'
    with pytest.raises(InvalidArgument, match=r"line 1.*--skip-missing-ids"):
        read(content, "items.jsonl")
    documents = read(content, "items.jsonl", skip_missing_ids=True)
    assert (documents.ids.to_pylist(), documents.attributes) == (["a", "b"], [{}, {"rare": 2}])


def test_a_file_without_a_header_is_told_to_add_one(read):
    with pytest.raises(InvalidArgument, match="add a header line"):
        read("1,Tea\n2,Mug\n")


@pytest.mark.parametrize(
    "header", ["Email (Billing),SKU,Order Date,Quantity (- Refund)", "customer_id,product_id,date_created,product_qty"]
)
def test_woocommerce_orders_keep_their_times_and_returns(tmp_path, header):
    (tmp_path / "orders.csv").write_text(f"{header}\nanna,hat,2026-01-02 10:00,-1\n")
    (row,) = read_purchases([tmp_path / "orders.csv"], PurchaseOptions()).batch.to_pylist()
    assert (row["user_id"], row["timestamp"].hour, row["weight"]) == ("anna", 10, -1)


@pytest.mark.parametrize("value", ["waterproof", 1])
def test_a_products_numbered_features_are_attributes(read, value):
    features = {f"Feature {number}": value for number in range(1, 11)}
    documents = read(f"id,{','.join(features)}\na,{','.join(map(str, features.values()))}\n")
    assert (documents.vectors.to_pylist(), documents.attributes) == ([None], [features])
