"""What an evaluation finds."""

from dataclasses import dataclass

from recsvc.model.results import Hits, Source


@dataclass(frozen=True, slots=True)
class Quality:
    """Means over users, of lists of k items. All lie between 0 and 1."""

    # The share of a user's held-out items that their list holds.
    recall: float
    ndcg: float
    # The share of users whose list holds at least one.
    hit_rate: float
    # The share of the items bought in the training data that some list holds.
    coverage: float


@dataclass(frozen=True, slots=True)
class Group:
    """The users with `shortest` to `longest` items in the training data."""

    shortest: int
    longest: int
    users: int
    recommender: Quality
    popularity: Quality


@dataclass(frozen=True, slots=True)
class Example:
    user_id: str
    # In the training data, latest first.
    history: list[str]
    held_out: list[str]
    # With sources and reasons.
    hits: Hits


@dataclass(frozen=True, slots=True)
class Evaluation:
    k: int
    # The users judged, and their held-out items.
    users: int
    held_out: int
    # Pairs of a user and an item, and distinct items, in the training data.
    training_purchases: int
    training_items: int
    recommender: Quality
    # The most popular items that the user has not bought.
    popularity: Quality
    by_history_length: list[Group]
    # The share of the recommended items that each source gave.
    sources: dict[Source, float]
    examples: list[Example]
