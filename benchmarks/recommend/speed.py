"""Users per second of `recommend_batch` beside implicit and LensKit, one thread each. About 15 s a data set."""

import argparse
import tempfile
import time
from collections.abc import Callable
from functools import partial

from threadpoolctl import threadpool_limits

import recsvc
from benchmarks.output import print_columns
from benchmarks.recommend import peers
from benchmarks.recommend.purchases import LIST_LENGTH, Purchases, add_folders, load

# The length of ALS's training has no bearing on its speed afterwards.
PEERS = {"implicit BM25": peers.bm25, "implicit ALS": partial(peers.als, iterations=1)}
USERS = 2000
# For the ways that take up to milliseconds a user.
FEW_USERS = 100
REPEATS = 5
BASKET_SIZE = 3


def best_rates(runs: dict[str, tuple[int, Callable[[], object]]]) -> dict[str, float]:
    """In CPU time. Runs take turns, so that a slow moment of the machine falls on all alike."""
    rates = dict.fromkeys(runs, 0.0)
    for _ in range(REPEATS):
        for name, (count, run) in runs.items():
            began = time.process_time()
            run()
            rates[name] = max(rates[name], count / (time.process_time() - began))
    return rates


def measure(data: Purchases) -> dict[str, str]:
    users, few = data.test_users(USERS), data.test_users(FEW_USERS)
    ids = list(map(str, users))
    training = data.training
    baskets = [list(map(str, training.items[training.offsets[user] :][:BASKET_SIZE])) for user in few]
    with tempfile.TemporaryDirectory() as folder, recsvc.open(folder) as db, threadpool_limits(1):
        data.record_in(db)
        db.reindex()
        theirs = {name: (len(users), partial(train(data.matrix()), users)) for name, train in PEERS.items()}
        theirs |= {name: (len(few), partial(train(data.matrix()), few)) for name, train in peers.LENSKIT.items()}
        ours = {
            "`recommend_batch`": (len(ids), lambda: db.recommend_batch(ids, LIST_LENGTH)),
            "`recommend_batch`, counting votes": (
                len(ids),
                lambda: db.recommend_batch(ids, LIST_LENGTH, allow_repeats=True),
            ),
            "`recommend`, a user": (len(ids), lambda: [db.recommend(id, k=LIST_LENGTH) for id in ids]),
            "`recommend`, a basket": (len(few), lambda: [db.recommend(basket=b, k=LIST_LENGTH) for b in baskets]),
        }
        rates = best_rates(theirs | ours)
    ratio = rates["`recommend_batch`"] / max(rates[name] for name in theirs)
    return {name: f"{rate:,.0f}" for name, rate in rates.items()} | {"batch / fastest peer": f"**{ratio:.1f}x**"}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add_folders(parser)
    print_columns({folder.name: measure(load(folder)) for folder in parser.parse_args().folders})


if __name__ == "__main__":
    main()
