"""What every ranked list has in common: its length, filter, exclusions, pages, caps and details."""

import binascii
from collections import Counter, defaultdict
from collections.abc import Callable, Mapping
from typing import Final, TypeAlias

from recsvc.engine.document_view import DocumentView
from recsvc.engine.ranking import NOTHING, Wanted
from recsvc.errors import InvalidArgument
from recsvc.model import limits
from recsvc.model.arguments import as_count, as_ids, check_batch_size
from recsvc.model.filters import And, AnyOf, Filter, Not, as_caps, parse_filter
from recsvc.model.results import Hits, Scalar, Source

# No id is empty, so a token can't be mistaken for other text that happens to decode.
_TOKEN_START: Final = "\0"


Fetch: TypeAlias = Callable[[Wanted], Hits]


class Listing:
    __slots__ = ("_earlier", "_with_attributes", "_with_text", "caps", "wanted")

    def __init__(
        self,
        k: object,
        filter: object,
        exclude: object,
        max_per: Mapping[str, int] | None = None,
        page_token: str | None = None,
        with_attributes: bool = False,
        with_text: bool = False,
    ) -> None:
        excluded = NOTHING
        if type(exclude) is not tuple or exclude:
            excluded = frozenset(as_ids(exclude, "exclude", limits.EXCLUDED_IDS))
        self._earlier = _read_token(page_token) if page_token else []
        if self._earlier:
            excluded |= set(self._earlier)
        self.wanted = Wanted(as_count(k, "k", limits.K), None if filter is None else parse_filter(filter), excluded)
        self.caps = as_caps(max_per) if max_per else None
        self._with_attributes = with_attributes
        self._with_text = with_text

    def check_batch(self, count: int) -> None:
        if self._earlier:
            raise InvalidArgument("a batch has no pages")
        check_batch_size(count, self.wanted.k)

    def pick(self, fetch: Fetch, documents: DocumentView) -> Hits:
        if not self.caps:
            return fetch(self.wanted)
        # Values at their cap are filtered out of the next round, so each round gains a result or is the last.
        k, condition, excluded = self.wanted
        quota = _Quota(self.caps, documents)
        for id in self._earlier:
            quota.take(id)
        picked: list[tuple[float, str, list[Source]]] = []
        while len(picked) < k:
            count = min(4 * (k - len(picked)), limits.K)
            hits = fetch(Wanted(count, quota.narrowed(condition), excluded | {id for _, id, _ in picked}))
            for at, id in enumerate(hits.ids):
                if len(picked) < k and quota.take(id):
                    picked.append((hits.scores[at], id, (hits.sources or [])[at : at + 1]))
            if len(hits) < count:
                break
        picked.sort(key=lambda hit: -hit[0])
        sources = None if hits.sources is None else [source for _, _, one in picked for source in one]
        return Hits([id for _, id, _ in picked], [score for score, _, _ in picked], sources)

    def describe(self, lists: list[Hits], documents: DocumentView) -> list[Hits]:
        if self._with_attributes:
            for hits in lists:
                hits.attributes = [documents.attributes(id) for id in hits.ids]
        if self._with_text:
            for hits in lists:
                hits.texts = [documents.text(id) for id in hits.ids]
        return lists

    def as_page(self, hits: Hits, documents: DocumentView) -> Hits:
        """The token is the list of ids returned so far, so any worker or replica can go on from it."""
        if len(hits.ids) == self.wanted.k:
            listed = _TOKEN_START + "\0".join(self._earlier + hits.ids)
            hits.next_page_token = binascii.b2a_base64(listed.encode(), newline=False).decode()
        if self._with_attributes or self._with_text:
            self.describe([hits], documents)
        return hits


class _Quota:
    """How often each value of the capped attributes has been shown."""

    def __init__(self, caps: dict[str, int], documents: DocumentView) -> None:
        self._caps = caps
        self._documents = documents
        self._shown: Counter[tuple[str, bool, Scalar]] = Counter()
        self._full: defaultdict[str, list[Scalar]] = defaultdict(list)

    def take(self, id: str) -> bool:
        """Count a document, unless one of its values has reached its cap."""
        keys = {
            # The flag keeps true apart from 1.
            (name, isinstance(element, bool), element)
            for name, value in self._documents.attributes(id).items()
            if name in self._caps
            for element in (value if isinstance(value, list) else [value])
        }
        if any(self._shown[key] >= self._caps[key[0]] for key in keys):
            return False
        for key in keys:
            self._shown[key] += 1
            if self._shown[key] == self._caps[key[0]]:
                self._full[key[0]].append(key[2])
        return True

    def narrowed(self, condition: Filter | None) -> Filter | None:
        parts: list[Filter] = [Not(AnyOf.of(name, values)) for name, values in self._full.items()]
        return And((*parts, condition) if condition else tuple(parts)) if parts else condition


def _read_token(token: str) -> list[str]:
    try:
        listed = binascii.a2b_base64(token, strict_mode=True).decode()
    except (TypeError, ValueError):
        listed = ""
    if not listed.startswith(_TOKEN_START):
        raise InvalidArgument("page_token is not the next_page_token of an earlier answer")
    limits.check("the number of results on earlier pages", listed.count("\0"), limits.PAGED_RESULTS)
    return listed[1:].split("\0")
