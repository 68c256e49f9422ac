"""A made-up shop of an awkward kind: wide vectors, long ids, many attributes and heavy buyers."""

import uuid
from dataclasses import dataclass

import numpy as np

ATTRIBUTES = 30
TOPICS = 64


@dataclass
class Shop:
    ids: list[str]
    vectors: np.ndarray
    attributes: list[dict]
    queries: np.ndarray
    users: list[str]
    # Parallel columns: user ids, item ids and times.
    purchases: tuple[list[str], list[str], np.ndarray]


def make_shop(documents: int, dimension: int, seed: int = 0) -> Shop:
    """With as many users as documents and 20 purchases each, and a first user who has bought 2,000 times."""
    rng = np.random.default_rng(seed)

    def long_ids(kind: str) -> list[str]:
        return [f"https://shop.example/{kind}/{uuid.UUID(bytes=rng.bytes(16))}" for _ in range(documents)]

    # Like embeddings: clustered, with variance that falls off along some axes.
    topics = np.arange(documents + 200) % TOPICS
    latent = rng.normal(size=(TOPICS, 96))[topics] + rng.normal(size=(len(topics), 96))
    axes = rng.normal(size=(96, dimension)) / np.sqrt(np.arange(1, 97))[:, None]
    vectors = latent.astype(np.float32) @ axes.astype(np.float32)
    vectors += rng.standard_normal(vectors.shape, np.float32)

    ids, users = long_ids("products"), long_ids("customers")
    attributes = [
        {"price": row % 1000, "brand": f"brand {values[0]}"}
        | {f"feature {number}": f"value {value}" for number, value in enumerate(values[2:])}
        for row, values in enumerate(rng.integers(0, 50, (documents, ATTRIBUTES)).tolist())
    ]
    buyers = np.concatenate((np.repeat(np.arange(documents), 20), np.zeros(2000, int)))
    ranks = (documents // TOPICS * rng.random(len(buyers)) ** 3).astype(int)
    items = ranks * TOPICS + (buyers + rng.geometric(0.5, len(buyers))) % TOPICS
    purchases = [users[at] for at in buyers], [ids[at] for at in items], rng.integers(1.7e9, 1.8e9, len(buyers))
    return Shop(ids, vectors[:documents], attributes, vectors[documents:], users, purchases)
