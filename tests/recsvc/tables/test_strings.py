import numpy as np
import pyarrow as pa
from hypothesis import given
from hypothesis import strategies as st

from recsvc.model.batches import TEXT
from recsvc.tables.strings import Ids, Strings

WORDS = st.text(st.characters(codec="utf-8", exclude_characters="\0"), min_size=1, max_size=5)


@given(st.lists(WORDS, unique=True, max_size=40), st.lists(WORDS, unique=True, max_size=5))
def test_ids_are_found_and_fetched_like_a_list(words, others):
    ids = Ids(Ids.of(pa.array(["sliced off", *words], TEXT)[1:]).arrays())
    assert ids.find_all(words + others).tolist() == [words.index(one) if one in words else -1 for one in words + others]
    assert ids.take(np.arange(len(words) - 1, -2, -1, dtype=np.int32)) == [*reversed(words), ""]
    here, _ = ids.shared_with(Ids.of(pa.array(others + [word for word in words[:2] if word not in others], TEXT)))
    assert {words[row] for row in here} == set(words) & {*others, *words[:2]}


@given(st.lists(st.none() | WORDS, max_size=6))
def test_missing_strings_stay_missing(values):
    strings = Strings.of(pa.chunked_array([values[:2], values[2:]], TEXT))
    assert [strings.get(row) for row in range(len(values))] == values
    assert strings.arrow_at(np.arange(len(values))).to_pylist() == values
