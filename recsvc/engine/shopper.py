"""Who a recommendation is for: a user, a basket or both, in the terms that the user graph takes."""

from functools import cached_property

import numpy as np

from index.users.histories import Profile
from recsvc.engine.user_view import History, UserView

_NO_HISTORY = History([], np.empty(0), np.empty(0, np.float32), np.empty(0, np.int64))


class Shopper:
    def __init__(self, users: UserView, user_id: str | None, basket: list[str]) -> None:
        self._users = users
        self._user_id = user_id
        self.basket = basket
        self.row = -1 if user_id is None else users.stored_row(user_id)
        # Then the graph holds their neighbours already.
        self.is_stored = self.row >= 0 and not basket and not (users.layers and users.has_pending(user_id or ""))

    @cached_property
    def history(self) -> History:
        return (self._user_id is not None and self._users.history(self._user_id)) or _NO_HISTORY

    @cached_property
    def in_graph(self) -> int | Profile:
        """Items that nobody had bought by the last rebuild can lead to no neighbour, and are left out."""
        if self.is_stored:
            return self.row
        numbers = self._users.table.items.find_all
        items, basket = numbers(self.history.items), np.unique(numbers(self.basket))
        known = np.argsort(items)[np.count_nonzero(items < 0) :]
        history = items[known], self.history.quantities[known], self.history.times[known]
        return Profile(*history, basket[basket >= 0], self.row)
