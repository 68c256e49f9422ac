from html.parser import HTMLParser

import numpy as np
import pytest

import recsvc
from recsvc.evaluation.report import render_report
from recsvc.evaluation.report_search import measure_search
from recsvc.evaluation.run import evaluate

HOSTILE = '"><script>alert(1)</script>{{7*7}}'


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.sources, self.text = [], [], ""
        self.feed(html)

    def handle_starttag(self, tag, attrs):
        self.tags.append(tag)
        self.sources += [value for name, value in attrs if name in ("src", "href")]

    def handle_data(self, data):
        self.text += data


@pytest.fixture(scope="module")
def db(tmp_path_factory):
    random = np.random.default_rng(0)
    ids = [f"{HOSTILE}{number}" for number in range(60)]
    with recsvc.open(tmp_path_factory.mktemp("report")) as db:
        db.upsert_documents(ids, random.normal(size=(60, 8)), texts=[f"<b>{id}" for id in ids])
        items = [ids[user % 3 * 20 + item] for user in range(50) for item in random.choice(20, 6, replace=False)]
        db.record_purchases([f"private-{row // 6}" for row in range(300)], items, range(300))
        db.reindex()
        yield db


def test_the_page_stands_alone_and_keeps_users_text_as_text(db):
    evaluation = evaluate(db.path, k=10)
    page = Page(render_report(db, HOSTILE, evaluation, measure_search(db)))
    assert not {"script", "b", "link"} & set(page.tags)
    assert [source.partition(",")[0] for source in page.sources] == ["data:image/svg+xml;base64"] * 4
    assert f"<b>{HOSTILE}" in page.text
    assert f"{evaluation.recommender.ndcg:.4f}" in page.text
    assert "similar users" in page.text
    assert "private-" not in page.text


def test_the_widest_search_finds_what_exact_search_finds(db):
    curve = measure_search(db)
    assert (curve.queries, curve.by_ef[512].recall) == (60, 1)


def test_an_empty_store_gets_a_page_that_says_so(tmp_path):
    with recsvc.open(tmp_path) as empty:
        text = Page(render_report(empty, "empty", None, measure_search(empty))).text
    assert "no purchases" in text
    assert "too few vectors" in text
