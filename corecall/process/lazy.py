"""A model or connection that opens on first use, once in each process."""

import threading
import time
import weakref
from collections.abc import Callable
from typing import Any, Generic, TypeVar

from corecall.errors import CorecallError
from corecall.process.forks import Part, on_fork

T = TypeVar("T")

RETRY_AFTER = 10.0
"""Seconds for which a failure to open is remembered, so that callers do not each wait for it."""


class Lazy(Generic[T]):
    """Safe between threads. A forked child opens its own, since threads do not survive a fork."""

    def __init__(self, make: Callable[[], T]) -> None:
        self._make = make
        self.lock = threading.Lock()
        self._failure: CorecallError | None = None
        self._failed_at = 0.0
        self.value: T | None = None
        _ALL.add(self)

    def get(self) -> T:
        if (value := self.value) is not None:
            return value
        # Only the first attempt is waited for: a search must not queue behind each retry.
        if (failure := self._failure) and self.lock.locked():
            raise failure.with_traceback(None)
        with self.lock:
            if self.value is None:
                self.value = self._attempt()
            return self.value

    def _attempt(self) -> T:
        if self._failure and time.monotonic() - self._failed_at < RETRY_AFTER:
            raise self._failure.with_traceback(None)
        try:
            return self._make()
        except CorecallError as error:
            self._failure, self._failed_at = error, time.monotonic()
            raise


_ALL: weakref.WeakSet[Lazy[Any]] = weakref.WeakSet()
_INHERITED: list[object] = []


def _after_fork() -> None:
    for lazy in _ALL:
        # Kept alive: its destructor would wait for threads that only the parent has.
        _INHERITED.append(lazy.value)
        lazy.value, lazy.lock = None, threading.Lock()


on_fork(Part.MODELS, in_child=_after_fork)
