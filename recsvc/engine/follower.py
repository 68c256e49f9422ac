"""Keeps a view of one half of the store up to date with the writes and rebuilds of every process."""

import threading
from collections.abc import Sequence, Sized
from typing import Final, Generic, Protocol, Self, TypeVar

from recsvc.engine.faults import storage_errors
from storage.generation import Generation
from storage.manifest import Half, Manifest
from storage.segment import Write
from storage.store import Store

# A layer is merged into the next unless it has this many rows, and this many times the next one's.
_SMALL_LAYER: Final = 256
_LAYER_RATIO: Final = 4
_BULK_ROWS: Final = 10_000


class View(Protocol):
    """A generation and the writes since. It never changes, so a call sees one moment from start to end."""

    manifest: Manifest

    @classmethod
    def of(cls, manifest: Manifest, generation: Generation | None) -> Self: ...

    def after(self, manifest: Manifest, writes: Sequence[Write]) -> Self: ...


V = TypeVar("V", bound=View)


def layers_to_keep(layers: Sequence[Sized], new_rows: int) -> int:
    """How many of the journal's layers stay as they are; the later ones are merged with the new rows.

    Layers shrink geometrically, so a read meets few of them and a row is merged only a few times.
    """
    kept = len(layers)
    while kept and len(layers[kept - 1]) < max(_SMALL_LAYER, _LAYER_RATIO * new_rows):
        kept -= 1
        new_rows += len(layers[kept])
    return kept


class Follower(Generic[V]):
    def __init__(self, store: Store, half: Half, kind: type[V]) -> None:
        self._store = store
        self._half: Half = half
        self._kind = kind
        self._catching_up = threading.Lock()
        self._last_write = 0
        self._stamp = b""
        self._view: V | None = None

    def current(self) -> V:
        """Includes every write that has been acknowledged."""
        # The stamp is read before the view and set after it, so the view is never the older of the two.
        if self._stamp == self._store.head.stamp(self._half) and (view := self._view) is not None:
            return view
        return self.catch_up()

    def is_far_behind(self) -> bool:
        """Whether a bulk load waits, on the generation that the view already has."""
        view = self._view
        if view is None or self._stamp == self._store.head.stamp(self._half):
            return False
        with storage_errors():
            same = self._store.manifest().half(self._half).generation == view.manifest.half(self._half).generation
            return same and self._store.backlog(self._half).rows >= _BULK_ROWS

    def catch_up(self, up_to: int | None = None) -> V:
        with self._catching_up, storage_errors():
            while self._view is None or self._stamp != self._store.head.stamp(self._half):
                if self._advance(up_to):
                    break
            assert self._view is not None
            return self._view

    def _advance(self, up_to: int | None) -> bool:
        """False if a rebuild got in between."""
        view, last_write = self._view, self._last_write
        held = view.manifest.half(self._half).generation if view else None
        changes = self._store.changes(self._half, held, last_write)
        files = changes.manifest.half(self._half)
        if view is None or files.generation != held:
            generation = self._store.generation(self._half, files.generation) if files.generation else None
            if files.generation and not generation:
                return False
            view, last_write = self._kind.of(changes.manifest, generation), files.last_folded
        writes = [write for write in changes.writes if up_to is None or write.number <= up_to]
        self._view = view.after(changes.manifest, writes)
        self._last_write = writes[-1].number if writes else last_write
        self._stamp = changes.stamp
        return True
