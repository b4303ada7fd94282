"""A bounded cache that threads can share."""

import os
import threading
from collections.abc import Callable, Hashable
from typing import Generic, TypeVar

from cachetools import LRUCache

V = TypeVar("V")


class SharedCache(Generic[V]):
    """Keeps the values used last, up to a total `size`. A forked child begins with none."""

    def __init__(self, most: int, size: Callable[[V], int] = lambda _: 1) -> None:
        self._most, self._size = most, size
        self.clear()

    def get(self, key: Hashable) -> V | None:
        lock, values = self._own()
        with lock:
            return values.get(key)

    def put(self, key: Hashable, value: V) -> None:
        """A value that is larger than the whole cache is not kept."""
        lock, values = self._own()
        with lock:
            values.pop(key, None)
            if self._size(value) <= self._most:
                values[key] = value

    def clear(self) -> None:
        values: LRUCache[Hashable, V] = LRUCache(self._most, self._size)
        self._state = (os.getpid(), threading.Lock(), values)

    def _own(self) -> "tuple[threading.Lock, LRUCache[Hashable, V]]":
        if self._state[0] != os.getpid():  # A thread of the parent may have held the lock.
            self.clear()
        return self._state[1:]
