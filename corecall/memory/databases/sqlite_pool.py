"""A pool of SQLite connections that is empty whenever the process forks.

SQLite tracks its file locks per process. A child that inherited an open connection would believe
that it held the parent's locks, and the parent could then delete the WAL from under it.
"""

import sqlite3
import threading
import weakref
from collections.abc import Callable
from pathlib import Path

from corecall.errors import StoreError
from corecall.process.forks import Part, on_fork

_MAX_IDLE = 8
_pools: "weakref.WeakSet[Connections]" = weakref.WeakSet()
_paused: list["Connections"] = []
_forking = threading.Lock()


class Connections:
    def __init__(self, file: Path, connect: Callable[[], sqlite3.Connection]) -> None:
        self.file = file
        self._connect = connect
        self._closed = False
        self.reset()
        with _forking:
            _pools.add(self)

    def reset(self) -> None:
        self._changed = threading.Condition(threading.Lock())
        self._idle: list[sqlite3.Connection] = []
        self._lent = 0
        self._draining = False

    @property
    def in_use(self) -> bool:
        return not self._closed or self._lent > 0

    def take(self) -> sqlite3.Connection:
        with self._changed:
            while self._draining:
                self._changed.wait()
            if self._closed:
                raise StoreError("This Memory is closed.")
            connection = self._idle.pop() if self._idle else self._connect()
            self._lent += 1
            return connection

    def give(self, connection: sqlite3.Connection) -> None:
        with self._changed:
            if self._closed or len(self._idle) >= _MAX_IDLE:
                connection.close()
            else:
                self._idle.append(connection)
            self._lent -= 1
            self._changed.notify_all()

    def rest(self) -> None:
        with self._changed:
            self._close_idle()

    def close(self) -> None:
        with self._changed:
            self._closed = True
            self._close_idle()

    def _close_idle(self) -> None:
        while self._idle:
            self._idle.pop().close()

    def pause(self) -> None:
        with self._changed:
            self._draining = True
            self._changed.wait_for(lambda: not self._lent)
            self._close_idle()

    def resume(self) -> None:
        with self._changed:
            self._draining = False
            self._changed.notify_all()


def open_stores() -> set[Path]:
    """The file of each SQLite store that this process has open."""
    with _forking:
        return {pool.file for pool in _pools if pool.in_use}


def _before_fork() -> None:
    _forking.acquire()
    _paused[:] = _pools
    for pool in _paused:
        pool.pause()


def _after_fork(restart: Callable[[Connections], None]) -> None:
    while _paused:
        restart(_paused.pop())
    _forking.release()


on_fork(
    Part.SQLITE,
    before=_before_fork,
    in_parent=lambda: _after_fork(Connections.resume),
    in_child=lambda: _after_fork(Connections.reset),
)
