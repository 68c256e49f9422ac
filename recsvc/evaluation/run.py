"""Judging a store's recommendations on purchases that they were not built from."""

from collections import Counter
from itertools import chain, islice
from os import PathLike
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from index.building import Progress, no_progress
from index.users.build import build
from index.users.graph import UserGraph
from recsvc.engine.assortment import Assortment
from recsvc.engine.document_search import DocumentSearch
from recsvc.engine.document_view import DocumentView
from recsvc.engine.faults import storage_errors
from recsvc.engine.follower import Follower
from recsvc.engine.recommend import RecommendRequest
from recsvc.engine.user_view import UserView
from recsvc.errors import FailedPrecondition, InvalidArgument
from recsvc.evaluation.holdout import sample_users
from recsvc.evaluation.metrics import mark
from recsvc.evaluation.results import Evaluation, Example, Group, Quality
from recsvc.evaluation.split import Split, split_given, split_latest
from recsvc.model import limits
from recsvc.model.arguments import as_count
from recsvc.model.results import Hits, Source
from recsvc.rebuild.pool import ProcessPool
from recsvc.rebuild.run import MAX_JOBS
from recsvc.rebuild.settings import settings_of
from storage.store import Store

# The shortest history of each group.
GROUP_STARTS = [0, 1, 2, 3, 5, 10, 20, 50, 100]
EXAMPLES = 8
RESULTS_PER_BATCH = 20_000


def evaluate(
    path: str | PathLike[str],
    test: pa.Table | None = None,
    *,
    k: int = 20,
    holdout: float = 0.2,
    max_users: int | None = None,
    allow_repeats: bool = False,
    jobs: int | None = None,
    progress: Progress = no_progress,
) -> Evaluation:
    """Hold out that share of each user's latest items or, given a PURCHASES table, train on the whole store.

    The graph is built in memory with the store's settings, and answers through the code that serves, fallbacks
    included. The store is only read, so this is safe beside a running server.
    """
    k = as_count(k, "k", limits.K)
    max_users = None if max_users is None else as_count(max_users, "max_users", 2**31)
    jobs = None if jobs is None else as_count(jobs, "jobs", MAX_JOBS)
    if not 0 < holdout < 1:
        raise InvalidArgument(f"holdout must be a share between 0 and 1, not {holdout}")
    with storage_errors():
        store = Store(path)
    stored = Follower(store, "users", UserView).current()
    table = stored.gather()
    split = split_latest(table, holdout, allow_repeats) if test is None else split_given(table, test, allow_repeats)
    users = sample_users(split.held_out, max_users)
    if not len(split.training.items):
        raise FailedPrecondition("the store has no purchases; import some first")
    if not len(users):
        cause = "no user has bought two items" if test is None else "the test data has no purchase that the store lacks"
        raise FailedPrecondition(f"there is nothing to evaluate on: {cause}")

    with ProcessPool(jobs) as workers:
        settings = settings_of("users", stored.manifest.half("users").settings)
        graph = UserGraph(*build(split.training, settings, workers, progress))
    search = DocumentSearch(Follower(store, "documents", DocumentView).current())
    trial = _Trial(split, UserView(stored.manifest, split.table, graph), graph, search, k, allow_repeats)
    return trial.judge(users, progress)


class _Trial:
    def __init__(
        self, split: Split, view: UserView, graph: UserGraph, search: DocumentSearch, k: int, allow_repeats: bool
    ) -> None:
        self._split = split
        self._view = view
        self._graph = graph
        self._search = search
        self._assortment = Assortment(search.view, split.table, graph.popular)
        self._k = k
        self._repeats = allow_repeats
        self._item_numbers = {id: number for number, id in enumerate(split.item_ids.all())}

    def judge(self, users: NDArray[np.int32], progress: Progress) -> Evaluation:
        lists, sources = self._recommended(users, progress)
        baseline = self._popular(users)
        known = users < self._graph.user_count
        lengths = np.zeros(len(users), np.int64)
        lengths[known] = np.diff(self._split.training.offsets)[users[known]]
        group_of = np.digitize(lengths, GROUP_STARTS)
        groups = []
        for group in np.unique(group_of):
            chosen = group_of == group
            qualities = self._quality(lists[chosen], users[chosen]), self._quality(baseline[chosen], users[chosen])
            groups.append(Group(int(lengths[chosen].min()), int(lengths[chosen].max()), int(chosen.sum()), *qualities))
        return Evaluation(
            k=self._k,
            users=len(users),
            held_out=int(np.diff(self._split.held_out.offsets)[users].sum()),
            training_purchases=len(self._split.training.items),
            training_items=len(self._graph.popular),
            recommender=self._quality(lists, users),
            popularity=self._quality(baseline, users),
            by_history_length=groups,
            sources={source: count / sources.total() for source, count in sources.most_common()},
            examples=self._examples(np.random.default_rng(0).permutation(users)[:EXAMPLES]),
        )

    def _answer(self, users: NDArray[np.int32], explain: bool = False) -> list[Hits]:
        request = RecommendRequest(
            self._view, self._assortment, self._search, self._k, None, (), allow_repeats=self._repeats, explain=explain
        )
        return request.answer_batch(self._split.user_ids.take(users))

    def _recommended(self, users: NDArray[np.int32], progress: Progress) -> tuple[NDArray[np.int32], Counter[Source]]:
        lists = np.full((len(users), self._k), -1, np.int32)
        sources: Counter[Source] = Counter()
        size = RESULTS_PER_BATCH // self._k + 1
        for start in range(0, len(users), size):
            batch = self._answer(users[start : start + size])
            sources.update(chain.from_iterable(hits.sources or () for hits in batch))
            for row, hits in enumerate(batch, start):
                # A document that nobody has bought has no number, and can't be a hit.
                lists[row, : len(hits)] = [self._item_numbers.get(id, -1) for id in hits.ids]
            progress("recommending", start + len(batch), len(users))
        return lists, sources

    def _popular(self, users: NDArray[np.int32]) -> NDArray[np.int32]:
        offered = self._assortment.offer(None).popular.tolist()
        lists = np.full((len(users), self._k), -1, np.int32)
        for row, user in enumerate(users.tolist()):
            stored = user < self._graph.user_count
            bought = set(self._graph.bought(user).tolist() if stored and not self._repeats else ())
            items = list(islice((item for item in offered if item not in bought), self._k))
            lists[row, : len(items)] = items
        return lists

    def _quality(self, lists: NDArray[Any], users: NDArray[np.int32]) -> Quality:
        marks = mark(lists, users, self._split.held_out)
        coverage = np.isin(self._graph.popular, lists).mean()
        return Quality(*map(float, (marks.recall.mean(), marks.ndcg.mean(), marks.hits.any(axis=1).mean(), coverage)))

    def _examples(self, users: NDArray[np.int32]) -> list[Example]:
        held_out, examples = self._split.held_out, []
        answers = self._answer(users, explain=True)
        for user, user_id, hits in zip(users, self._split.user_ids.take(users), answers, strict=True):
            history = self._view.history(user_id)
            guessed = self._split.item_ids.take(held_out.items[held_out.offsets[user] : held_out.offsets[user + 1]])
            examples.append(Example(user_id, history.items if history else [], guessed, hits))
        return examples
