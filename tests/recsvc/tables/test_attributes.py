import json

from hypothesis import given
from hypothesis import strategies as st

from recsvc.model.filters import parse_filter
from recsvc.tables.attributes import AttributeIndex
from tests.oracles import meets

NAMES = st.sampled_from(["a", "b", "a b"])
STRINGS = st.sampled_from(["", "1", "true", "x", "x\0y", "東京"])
NUMBERS = st.sampled_from([-1, 0, -0.0, 1, 1.0, 1.5, 2**53, 2**53 + 1, float(2**53), 2**63 - 1, 1e300])
SCALARS = STRINGS | NUMBERS | st.booleans()
DOCUMENTS = st.dictionaries(NAMES, SCALARS | st.lists(STRINGS, max_size=3))
RANGES = st.dictionaries(st.sampled_from(["lt", "lte", "gt", "gte"]), NUMBERS, min_size=1)
FILTERS = st.recursive(
    st.dictionaries(NAMES, SCALARS | st.lists(SCALARS, max_size=3) | RANGES, min_size=1),
    lambda inner: (
        st.fixed_dictionaries({"not": inner})
        | st.dictionaries(st.sampled_from(["and", "or"]), st.lists(inner, max_size=3), min_size=1)
    ),
    max_leaves=4,
)


@given(st.lists(DOCUMENTS, max_size=12), FILTERS)
def test_the_index_agrees_with_reading_each_document(documents, spec):
    index = AttributeIndex.of(map(json.dumps, documents), len(documents))
    assert index.matches(parse_filter(spec)).tolist() == [meets(one, spec) for one in [*documents, {}]]


def test_filters_on_true_and_on_one_are_not_the_same_key():
    assert parse_filter({"a": True}) != parse_filter({"a": 1})
