"""Plain and slow answers to compare with."""

import numpy as np


def exact_scores(vectors, query, metric):
    vectors, query = np.asarray(vectors, np.float64), np.asarray(query, np.float64)
    if metric == "l2":
        return -np.linalg.norm(vectors - query, axis=1)
    scores = vectors @ query
    return scores / np.linalg.norm(vectors, axis=1) / np.linalg.norm(query) if metric == "cosine" else scores


def recall(lists, ids, vectors, queries, metric, k=10):
    """Also checks that each list is full, has only these ids, once each, and carries exact scores, best first."""
    row_of = {id: row for row, id in enumerate(ids)}
    found = 0
    wanted = min(k, len(ids))
    for hits, query in zip(lists, queries, strict=True):
        assert len(set(hits.ids)) == len(hits.ids) == wanted
        if wanted:
            scores = exact_scores(vectors, query, metric)
            own = scores[[row_of[id] for id in hits.ids]]
            np.testing.assert_allclose(hits.scores, own, rtol=1e-4, atol=1e-5 * max(1, np.abs(own).max()))
            assert hits.scores == sorted(hits.scores, reverse=True)
            found += np.count_nonzero(own >= np.sort(scores)[-wanted])
    return found / (wanted * len(queries)) if wanted else 1.0


def meets(attributes, spec):
    """The filter syntax, read directly."""

    def equal(left, right):
        return isinstance(left, bool) == isinstance(right, bool) and left == right

    def holds(key, condition):
        if key in ("and", "or"):
            return (all if key == "and" else any)(meets(attributes, part) for part in condition)
        if key == "not":
            return not meets(attributes, condition)
        held = attributes.get(key, [])
        elements = held if isinstance(held, list) else [held]
        if isinstance(condition, dict):
            tests = {"lt": float.__lt__, "lte": float.__le__, "gt": float.__gt__, "gte": float.__ge__}
            numbers = [float(one) for one in elements if type(one) in (int, float)]
            return any(all(tests[name](one, float(bound)) for name, bound in condition.items()) for one in numbers)
        choices = condition if isinstance(condition, list) else [condition]
        return any(equal(one, choice) for one in elements for choice in choices)

    return all(holds(key, condition) for key, condition in (spec or {}).items())
