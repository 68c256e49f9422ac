import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from recsvc.model import limits
from recsvc.model.filters import And, AnyOf, Not, Or, Range, parse_filter
from recsvc.v1 import document_pb2, filter_pb2, recommender_pb2
from recsvc.wire.documents import decode_attributes, put_attributes, put_floats
from recsvc.wire.filters import decode_filter, encode_filter

names = st.sampled_from(["a", "b"])
scalars = st.sampled_from(["1", "", 0, 1, 1.5, 2**62 + 1, True, False])
conditions = (
    scalars
    | st.lists(scalars, max_size=3)
    | st.dictionaries(st.sampled_from(["lt", "gte"]), st.integers(0, 2), min_size=1)
)
filters = st.recursive(
    st.dictionaries(names, conditions),
    lambda inner: st.fixed_dictionaries(
        {},
        optional={"a": conditions, "not": inner, "and": st.lists(inner, max_size=3), "or": st.lists(inner, max_size=3)},
    ),
    max_leaves=8,
)


def over_the_wire(spec):
    tree = parse_filter(spec)
    return tree and parse_filter(decode_filter(filter_pb2.Filter.FromString(encode_filter(tree).SerializeToString())))


def holds(tree, attributes):
    match tree:
        case None:
            return True
        case And(parts):
            return all(holds(part, attributes) for part in parts)
        case Or(parts):
            return any(holds(part, attributes) for part in parts)
        case Not(part):
            return not holds(part, attributes)
        case AnyOf(name, strings, numbers, booleans):
            return attributes[name] in (booleans if isinstance(attributes[name], bool) else strings + numbers)
        case Range(name, lt=lt, gte=gte):
            value = attributes[name]
            return type(value) in (int, float) and (lt is None or value < lt) and (gte is None or value >= gte)


@settings(derandomize=True, deadline=None, max_examples=200)
@given(filters, st.lists(st.fixed_dictionaries({"a": scalars, "b": scalars}), min_size=4, max_size=4))
def test_a_filter_means_the_same_after_the_wire(spec, documents):
    for attributes in documents:
        assert holds(over_the_wire(spec), attributes) == holds(parse_filter(spec), attributes)


def test_a_filter_at_the_depth_limit_is_within_it_after_the_wire():
    spec = {"a": 1, "b": 2}
    for _ in range(limits.FILTER_DEPTH - 1):
        spec = {"a": 1, "not": spec}
    assert over_the_wire(spec) == parse_filter(spec)


def test_attributes_keep_their_types():
    attributes = {"big": 2**62 + 1, "empty": [], "no": False, "one": 1.0, "tags": ["a"], "text": "", "zero": 0}
    message = document_pb2.Document()
    put_attributes(message.attributes, attributes)
    assert repr(decode_attributes(document_pb2.Document.FromString(message.SerializeToString()).attributes)) == repr(
        attributes
    )


def test_floats_land_in_the_vector_field_of_each_message_that_has_one():
    for kind, field in (
        (document_pb2.Document, "vector"),
        (recommender_pb2.SimilarDocumentsRequest, "vector"),
        (recommender_pb2.BatchSimilarDocumentsRequest, "vectors"),
    ):
        message = kind()
        put_floats(message, np.array([0.5, -2], np.float32))
        assert message == kind(**{field: [0.5, -2]})
