"""The process that keeps a store open between a host's hooks, and ends when it is not needed."""

import json
import os
import secrets
import threading
import time
import traceback
from collections.abc import Callable
from contextlib import suppress
from multiprocessing import AuthenticationError
from multiprocessing.connection import Connection, Listener, answer_challenge, deliver_challenge
from pathlib import Path

from filelock import FileLock, Timeout

from corecall.coding.client import PATIENCE_SECONDS, Address
from corecall.coding.hooks import Hooks
from corecall.errors import CorecallError
from corecall.handles.memory import Memory, engine_of
from corecall.transfer.readers.reading import MAX_RECORD

_WATCH_SECONDS = 0.25


def serve(
    address: Address, opener: Callable[[], Memory], hooks: Callable[[Memory], Hooks], idle: float
) -> None:
    """Returns after `idle` seconds without an event, or when its card or its store is removed."""
    lock = FileLock(address.card.with_suffix(".lock"), timeout=_WATCH_SECONDS)
    # Its holder may be just ending, or may have been started by a hook that ran beside this one's.
    for _ in range(int(PATIENCE_SECONDS / _WATCH_SECONDS)):
        with suppress(Timeout), lock:
            memory = opener()
            try:
                _Resident(address, hooks(memory), engine_of(memory).store.database.path).run(idle)
            finally:
                memory.close(wait=False)
            return
        if address.card.exists():
            return


class _Resident:
    def __init__(self, address: Address, hooks: Hooks, store: Path | None) -> None:
        self._card, self._hooks, self._store = address.card, hooks, store
        self._key = secrets.token_bytes(32)
        self._opened = _identity(store)
        self._answering = threading.Lock()
        self._last_event = time.monotonic()

    def run(self, idle: float) -> None:
        # It is a Unix socket in a private folder or a named pipe, and never a port.
        with Listener(backlog=64) as listener:
            descriptor = os.open(self._card, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600)
            with os.fdopen(descriptor, "w") as card:
                json.dump([listener.address, self._key.hex()], card)
            threading.Thread(target=self._accept, args=[listener], daemon=True).start()
            while self._is_current() and time.monotonic() - self._last_event < idle:
                time.sleep(_WATCH_SECONDS)
            self._card.unlink(missing_ok=True)
        self._answering.acquire()  # The store must stay open for an event that is under way.

    def _is_current(self) -> bool:
        """Whatever was written to a store's file after it was deleted or replaced would be lost."""
        return self._card.exists() and _identity(self._store) == self._opened

    def _accept(self, listener: Listener) -> None:
        with suppress(OSError):  # The listener was closed.
            while True:
                threading.Thread(target=self._answer, args=[listener.accept()], daemon=True).start()

    def _answer(self, connection: Connection) -> None:
        with connection, suppress(OSError, EOFError, AuthenticationError):  # The hook has gone.
            if not self._is_current():
                return
            deliver_challenge(connection, self._key)
            answer_challenge(connection, self._key)
            event = connection.recv_bytes(MAX_RECORD)

            def send(answer: object) -> None:
                connection.send_bytes(json.dumps(answer).encode())

            with self._answering:
                self._last_event = time.monotonic()
                try:
                    self._hooks.handle(event, send)
                except (CorecallError, OSError) as error:
                    send({"error": str(error)})
                except Exception as error:  # noqa: BLE001 - The next event may well succeed.
                    traceback.print_exc()
                    send({"error": repr(error)})


def _identity(file: Path | None) -> int | None:
    with suppress(OSError):
        return file.stat().st_ino if file else None
    return None
