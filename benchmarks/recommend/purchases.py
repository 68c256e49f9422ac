"""A purchases data set, split once so that every recommender gets the same rows."""

import argparse
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow.csv
import scipy.sparse
from numpy.typing import NDArray

import recsvc
from index.users.histories import Histories
from index.users.rows import owners_of
from recsvc.evaluation.holdout import latest, sample_users
from recsvc.tables.ledger import Ledger, total

LIST_LENGTH = 20
TEST_SHARE = 0.2


@dataclass(frozen=True)
class Purchases:
    name: str
    training: Histories
    test: Histories

    def test_users(self, most: int | None = None) -> NDArray[np.int32]:
        return sample_users(self.test, most)

    def matrix(self) -> scipy.sparse.csr_matrix:
        """The training rows as ones, which suits the peers better than raw quantities do."""
        training = self.training
        shape = training.user_count, training.item_count
        return scipy.sparse.csr_matrix((np.ones_like(training.quantities), training.items, training.offsets), shape)

    def record_in(self, db: recsvc.Database) -> None:
        training = self.training
        db.record_purchases(owners_of(training.offsets), training.items, training.times // 10**6, training.quantities)


def add_folders(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folders", nargs="+", type=Path, help="each with purchases.csv or purchases.csv.gz")


def load(folder: Path) -> Purchases:
    """Timestamps of only 0 and 1 mark a published split. Otherwise each user's latest items are the test."""
    table = pyarrow.csv.read_csv(next(folder.glob("purchases.csv*")))
    user_ids, users = np.unique(table["user_id"].to_numpy(), return_inverse=True)
    item_ids, items = np.unique(table["item_id"].to_numpy(), return_inverse=True)
    times, quantities = table["timestamp"].to_numpy() * 10**6, table["quantity"].to_numpy().astype(np.float64)
    ledger = Ledger(users.astype(np.int32), items.astype(np.int32), times, quantities, np.zeros(len(users), np.int32))
    ledger = ledger.at(np.lexsort((items, users)))

    def histories(rows: Ledger) -> Histories:
        return total(rows).histories(len(user_ids), len(item_ids))

    if times.max() == 10**6:
        return Purchases(folder.name, histories(ledger.at(ledger.times == 0)), histories(ledger.at(ledger.times > 0)))
    everything = histories(ledger)
    held = latest(everything, TEST_SHARE)
    return Purchases(folder.name, everything.select(~held), everything.select(held))
