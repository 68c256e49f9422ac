import gzip
import json
import time
from collections import Counter
from datetime import UTC, datetime

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from recsvc import InvalidArgument
from recsvc.files.options import PurchaseOptions
from recsvc.files.overlap import later_files_win
from recsvc.files.purchases import read_purchases
from recsvc.files.values.times import as_times
from recsvc.model.batches import purchase_batch

CLEAN = "user_id,item_id,timestamp,quantity\nanna,007,2026-12-31,1.5\nMüller,7,2026-01-02,1200\n"
ROWS = [
    ("anna", "007", datetime(2026, 12, 31, tzinfo=UTC), 1.5, None),
    ("Müller", "7", datetime(2026, 1, 2, tzinfo=UTC), 1200.0, None),
]
IDS = ["007", "7", "1e5", "NA", "null", "9223372036854775809", "Müller", "東京", "=1+1", "'=1", "<script>", "a\nb"]


@pytest.fixture
def read(tmp_path):
    def read(content, name="orders.csv", **options):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return read_purchases([tmp_path / name], PurchaseOptions(**options))

    return read


def rows(purchases):
    return [tuple(row.values()) for row in purchases.batch.to_pylist()]


def column(read, name, cells, delimiter=",", **options):
    lines = [f'u{delimiter}i{delimiter}"{cell}"' for cell in cells]
    batch = read("\n".join([delimiter.join(["user", "item", name]), *lines]), **options).batch
    return batch["weight" if name == "quantity" else name].to_pylist()


SAVED_AS = {
    "clean": CLEAN,
    "semicolons and decimal commas": CLEAN.replace(",", ";").replace("1.5", "1,5").replace("1200", "1.200"),
    "tabs": CLEAN.replace(",", "\t"),
    "pipes": CLEAN.replace(",", "|"),
    "byte order mark": "\ufeff" + CLEAN,
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.strip(),
    "title": "Orders, by customer\n\n" + CLEAN,
    "title with a line break": '"Orders\n2026",,,\r\n\r\n' + CLEAN,
    "export details": "Date,2026-12-31\nUser,admin\n\n" + CLEAN,
    "separator line": "sep=;\n" + CLEAN.replace(",", ";"),
    "empty rows": CLEAN.replace("\nM", "\n\n  \n,,,\n,,\nM") + ",,,\n\n",
    "spaces": CLEAN.replace(",", ", ").replace("007", '"007"').replace("anna", " anna "),
    "trailing separator": CLEAN.replace("\n", ",\n"),
    "two files joined": CLEAN.replace("\nM", "\nuser_id,item_id,timestamp,quantity\nM"),
}


@pytest.mark.parametrize("content", SAVED_AS.values(), ids=SAVED_AS)
def test_a_file_as_people_save_it_reads_like_the_clean_one(read, content):
    assert rows(read(content)) == ROWS
    assert rows(read(gzip.compress(content.encode()), "orders.CSV.GZ")) == ROWS


def test_ids_stay_as_typed_in_every_format(read, tmp_path):
    pq.write_table(pa.table({"user_id": IDS, "item_id": IDS}), tmp_path / "ids.parquet")
    records = [{"user_id": id, "item_id": id} for id in IDS]
    for name, content in {
        "a.csv": "user_id,item_id\n" + "".join(f'"{id}","{id}"\n' for id in IDS),
        "a.jsonl": "\n".join(map(json.dumps, records)),
        "a.json": json.dumps(records, indent=2),
        "a.parquet": (tmp_path / "ids.parquet").read_bytes(),
        "a.parquet.gz": gzip.compress((tmp_path / "ids.parquet").read_bytes()),
    }.items():
        assert rows(read(content, name)) == [(id, id, None, 1.0, None) for id in IDS], name


@pytest.mark.parametrize(
    "ids", [[7, 8], [7, "007"], [7, 2**63 + 1], [7, 10**25], ["2026-01-02", "2026-01-03"], [None, "2026-01-03"]]
)
def test_json_ids_keep_their_digits(read, ids):
    content = "\n".join(json.dumps({"user": id, "item": "x"}) for id in ids)
    assert read(content, "a.jsonl").batch["user_id"].to_pylist() == [str(id) for id in ids if id]


def test_ids_that_pandas_made_floats_are_integers_again_unless_they_lost_digits(tmp_path):
    path = tmp_path / "a.parquet"
    pq.write_table(pa.table({"user": [17850.0, float("nan"), None], "item": [1, 2, 3]}), path)
    assert rows(read_purchases([path], PurchaseOptions())) == [("17850", "1", None, 1.0, None)]
    pq.write_table(pa.table({"user": [1.0, 2.0**60], "item": [1, 2]}), path)
    with pytest.raises(InvalidArgument, match=r"row 2, column 'user'.*lost digits"):
        read_purchases([path], PurchaseOptions())


@pytest.mark.parametrize("user", ["User ID", "CustomerID", "userId"])
@pytest.mark.parametrize("item", ["StockCode", "product_id", "sku"])
def test_usual_headers_are_recognised(read, user, item):
    purchases = read(f"InvoiceNo,{item},Description,Quantity,Weight,{user}\nA1,tea,Green,2,0.25,anna\n")
    assert rows(purchases) == [("anna", "tea", None, 2.0, "A1")]
    assert purchases.columns["Weight"] == "not used"


def test_unknown_headers_are_listed_with_the_flag_that_maps_them(read):
    content = "Kunde,Artikel\nanna,item\n"
    with pytest.raises(InvalidArgument, match=r"'Kunde', 'Artikel'.*--user-column"):
        read(content)
    assert rows(read(content, user_column="kunde", item_column="Artikel")) == [("anna", "item", None, 1.0, None)]


def test_two_likely_columns_are_not_guessed_between(read):
    with pytest.raises(InvalidArgument, match="'product_id' or 'sku'; choose with --item-column"):
        read("user,product_id,sku\nanna,1,T-1\n")


def test_a_recognised_column_can_be_turned_off(read):
    assert rows(read("user,item,weight\nanna,tea,250g\n", weight_column="")) == [("anna", "tea", None, 1.0, None)]


@pytest.fixture
def far_time_zone(monkeypatch):
    monkeypatch.setenv("TZ", "Pacific/Auckland")
    time.tzset()
    yield
    monkeypatch.undo()
    time.tzset()


EVENING = [
    *("2026-12-31T18:30:00", "2026-12-31 18:30", "2026-12-31T18:30:00Z", "2026-12-31T19:30:00+01:00"),
    *("2026-12-31 13:30:00 -0500", "2026-12-31 18:30:00.000000000 UTC", "2026/12/31 18:30", "31.12.2026 18:30"),
    *("31/12/2026 18:30:00", "12/31/2026 6:30 PM", "12/31/26 18:30", "31 Dec 2026 18:30", "December 31, 2026, 6:30pm"),
    "Thu, 31 Dec 2026 18:30:00 GMT",
]
NUMBERED = ["1798741800", "1798741800.0", "1798741800000", "1798741800000000000", "46387.7708333", "20261231183000"]


@pytest.mark.usefixtures("far_time_zone")
def test_every_spelling_of_a_time_is_the_same_instant(read):
    evening = datetime(2026, 12, 31, 18, 30, tzinfo=UTC)
    for spelling in EVENING + NUMBERED:
        assert column(read, "timestamp", [spelling, ""]) == [evening, None], spelling
    assert column(read, "timestamp", EVENING[:8]) == [evening] * 8
    for day in ("31.12.2026", "20261231", "31-Dec-26"):
        assert column(read, "timestamp", [day]) == [datetime(2026, 12, 31, tzinfo=UTC)]


@settings(max_examples=60, derandomize=True, deadline=None)
@given(
    st.lists(st.datetimes(datetime(1971, 1, 1), datetime(2068, 1, 1)), min_size=1, max_size=8),
    st.sampled_from(["%d.%m.%Y %H:%M:%S.%f", "%d/%m/%y %I:%M:%S.%f %p", "%b %d, %Y %H:%M:%S,%f", "%Y-%m-%dT%X.%f"]),
)
def test_formatted_times_read_back(times, form):
    texts = [moment.strftime(form) for moment in times]
    cells = pa.chunked_array([texts[:1], texts[1:]], pa.large_string())
    assert as_times(cells, "dmy").to_pylist() == [moment.replace(tzinfo=UTC) for moment in times]


def test_day_and_month_are_never_guessed(read):
    with pytest.raises(InvalidArgument, match=r"line 2.*ambiguous.*--date-order"):
        column(read, "timestamp", ["03/04/2026"])
    assert column(read, "timestamp", ["03/04/2026"], date_order="mdy")[0].month == 3
    assert column(read, "timestamp", ["03/04/2026", "13/04/2026"])[0].month == 4
    with pytest.raises(InvalidArgument, match=r"line 3.*'04/13/2026' is not a valid date with the day first"):
        column(read, "timestamp", ["13/04/2026", "04/13/2026"])


def test_numbers_are_read_by_what_their_column_shows(read):
    assert column(read, "quantity", ["1,234", "2.5", "(3)", "4-", "\u22125", ""]) == [1234, 2.5, -3, -4, -5, 1]
    assert column(read, "quantity", ["1.234", "2,5", "1\xa0000"], ";") == [1234, 2.5, 1000]
    assert column(read, "quantity", ["1,250"], ";") == column(read, "quantity", ["1.250"]) == [1.25]
    for cell, delimiter in (("1,234", ","), ("1.234", ";")):
        with pytest.raises(InvalidArgument, match=r"line 2.*--decimal"):
            column(read, "quantity", [cell], delimiter)
    assert column(read, "quantity", ["1.234"], ";", decimal="comma") == [1234]


def test_guests_are_skipped_and_counted(read):
    purchases = read("user,item\n,tea\nanna,tea\n ,mug\n,\n")
    assert (purchases.rows, purchases.without_user, len(purchases.batch)) == (3, 2, 1)


def test_rows_without_an_item_are_skipped_only_on_request(read):
    content = "user,item\nanna,tea\nanna,\n"
    with pytest.raises(InvalidArgument, match=r"line 3, column 'item'.*--skip-missing-items"):
        read(content)
    assert read(content, skip_missing_items=True).without_item == 1


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("bo,tea,2026-02-30,1", "line 9, column 'date': '2026-02-30' is not a valid date"),
        ("bo,tea,soon,1", "line 9, column 'date': 'soon' is not a time"),
        ("bo,tea,2026-01-01 25:00,1", "line 9, column 'date': .* time of day"),
        ("bo,tea,2026-01-01,two", "line 9, column 'qty': 'two' is not a number"),
        ("bo,tea,2026-01-01,inf", "line 9, column 'qty': is NaN, infinite"),
        (f"{'b' * 2000},tea,2026-01-01,1", "line 9, column 'user': the id has 2,000 bytes"),
        ("bo,tea", "line 9: the header has 4 columns, but this row has 2"),
        ("bo,tea, green,2026-01-01,1", "line 9: .* needs quotes"),
        ('bo,tea,2026-01-01,"1\ncy,tea,2026-01-01,1', "line 9: a quote opens here"),
        ('bo,"tea,2026-01-01,1\ncy,"mug,2026-01-01,1', "line 9: a quote opens here"),
        ("Total,,,12", "line 9: this looks like a row of totals"),
    ],
)
def test_a_bad_row_is_named_by_its_line_in_the_file(read, row, message):
    above = 'Orders\nuser,item,date,qty\n\nanna,"two\nlines",2026-01-01,1\n,guest,2026-01-01,1\n,,,\n  \n'
    with pytest.raises(InvalidArgument, match=f"orders.csv, {message}"):
        read(above + row)


def test_a_bad_value_on_line_one_million_is_found(read):
    with pytest.raises(InvalidArgument, match=r"orders\.csv, line 1,000,000, column 'qty': 'x'"):
        read("user,item,qty\n" + "u,i,1\n" * 999_998 + "u,i,x\nu,i,1\n")


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", b"", "is empty"),
        ("a.csv", CLEAN.encode("cp1252"), "line 3: this is not UTF-8 text.*--encoding"),
        ("a.csv", b"user,item\n" + b"u,i\n" * 9_000 + b"\xfc,i\n", "line 9,002: this is not UTF-8"),
        ("a.csv", CLEAN.encode("utf-16"), "not UTF-8"),
        ("a.csv.gz", gzip.compress(CLEAN.encode())[:-12], "can't be read"),
        ("a.csv", b"user,item,item\nu,i,j\n", "two columns are named 'item'"),
        ("a.xlsx", b"PK", "save it as CSV"),
        ("a.parquet", b"PAR1", "can't be read"),
        ("a.jsonl", b'{"user": "u", "item": "i"}\n\n{"user": \n', "line 3: not valid JSON"),
        ("a.jsonl", b'{"user": "u", "item": "i"}\n\n{"user": ["u"], "item": "i"}\n', "line 3, column 'user'"),
        ("a.jsonl", b'{"user": "u", "item": "i"}\n7\n', "line 2: expected a JSON object"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_file_that_cannot_be_read_gets_a_message(read, name, content, message):
    with pytest.raises(InvalidArgument, match=message):
        read(content, name)


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_another_encoding_is_read_when_it_is_named(read, encoding):
    assert rows(read(CLEAN.encode(encoding), encoding=encoding)) == ROWS


def test_a_header_alone_is_no_purchases(read):
    assert rows(read("user,item,date,qty")) == []


def test_files_that_overlap_count_nothing_twice(tmp_path):
    header = "user,item,date,qty,order\n"
    (tmp_path / "a.csv").write_text(header + "u,tea,2026-01-01,1,\nu,mug,2026-01-02,1,7\nu,pot,,1,\nu,pot,,-1,\n")
    (tmp_path / "b.csv").write_text(header + "u,tea,2026-01-05,2,\nu,mug,2026-01-03,2,7\nu,pot,,2,\nu,pot,,3,\n")
    purchases = read_purchases([tmp_path / "a.csv", tmp_path / "b.csv"], PurchaseOptions())
    kept = [(item, weight) for _, item, _, weight, _ in rows(purchases)]
    assert sorted(kept) == [("mug", 2), ("pot", -1), ("pot", 5), ("tea", 1), ("tea", 2)]
    assert purchases.merged == 3


ROW = st.tuples(*(st.sampled_from(values) for values in ("uv", "ab", (None, 1, 2), (-1, 1, 2), (None, "e", "f"))))


def totals(rows):
    sums = Counter()
    for user, item, moment, weight, event in rows:
        sums[user, item, event or moment, weight < 0] += weight
    return dict(sums)


@settings(max_examples=100, derandomize=True, deadline=None)
@given(st.lists(st.lists(ROW, max_size=6), min_size=2, max_size=4))
def test_several_files_at_once_are_as_one_after_another(files):
    batches = [purchase_batch(*([row[at] for row in file] for at in range(5))) for file in files]
    expected = {}
    for batch in batches:
        expected |= totals(row.values() for row in batch.to_pylist())
    assert totals(row.values() for row in later_files_win(batches).to_pylist()) == expected


def test_ids_that_pandas_wrote_as_floats_are_whole_again_unless_others_are_not(read):
    assert [row[:2] for row in rows(read("user,item\n17850.0,7\n,8\n-3.0,7.0\n"))] == [("17850", "7"), ("-3", "7.0")]


def test_an_id_that_a_spreadsheet_rounded_is_refused(read):
    with pytest.raises(InvalidArgument, match=r"line 3, column 'item': a spreadsheet has rounded"):
        read("user,item\na+b@shop.example,1e5\nc,4.00638E+12\n")


@pytest.mark.parametrize("null", ["\\N", "NULL"])
def test_a_databases_nulls_are_empty_cells(read, null):
    purchases = read(f"user\titem\tdate\tqty\na\tx\t{null}\t2\n\\N\tx\t2026-01-02\t1\nb\tx\t2026-01-02\t{null}\n")
    assert rows(purchases) == [("a", "x", None, 2, None), ("b", "x", datetime(2026, 1, 2, tzinfo=UTC), 1, None)]
    assert purchases.without_user == 1


@pytest.mark.parametrize("last", ['2026-01-02,"1.234,5"', "2 Jan 2026,1234.5", " 2026-01-02 , 1234.5"])
def test_a_form_that_first_comes_up_far_down_a_file_is_read_as_at_its_top(read, last):
    purchases = read("user,item,date,qty\n" + "a,x,2026-01-01,1\n" * 300_000 + f"b,y,{last}\n")
    assert purchases.rows == 300_001
    assert purchases.batch[-1:].to_pylist()[0] == {
        "user_id": "b",
        "item_id": "y",
        "timestamp": datetime(2026, 1, 2, tzinfo=UTC),
        "weight": 1234.5,
        "event_id": None,
    }


def test_a_parquet_page_that_fails_its_checksum_is_refused(read, tmp_path):
    table = pa.table({"user": ["anna", "bert", "cleo"], "item": ["x", "y", "z"]})
    pq.write_table(table, tmp_path / "sound", compression="none", write_page_checksum=True)
    with pytest.raises(InvalidArgument, match="checksum"):
        read((tmp_path / "sound").read_bytes().replace(b"bert", b"bart"), "orders.parquet")


@pytest.mark.parametrize("first", ["", ', "qty": 1', ', "qty": null'])
def test_a_key_or_a_type_that_first_comes_up_far_down_a_json_file_is_read(read, first):
    lines = f'{{"user": "a", "item": "x"{first}}}\n' * 100_000 + '{"user": "b", "item": "y", "qty": 2.5}\n'
    assert read(lines, "orders.jsonl").batch["weight"].to_pylist() == [1] * 100_000 + [2.5]
