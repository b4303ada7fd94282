"""The process that keeps a store open between a host's hooks, and ends when it is not needed."""

import json
import os
import secrets
import sys
import threading
import time
import traceback
from collections.abc import Callable
from contextlib import suppress
from multiprocessing import AuthenticationError
from multiprocessing.connection import Connection, Listener, answer_challenge, deliver_challenge
from pathlib import Path

from filelock import FileLock, Timeout

from corecall.coding.client import BUSY, PATIENCE_SECONDS, Address, installation
from corecall.coding.hooks import Hooks
from corecall.errors import CorecallError
from corecall.handles.memory import Memory, engine_of
from corecall.transfer.readers.reading import MAX_RECORD

_WATCH_SECONDS = 0.25


def serve(
    address: Address, opener: Callable[[], Memory], hooks: Callable[[Memory], Hooks], idle: float
) -> None:
    """Returns after `idle` seconds without an event, or when something it needs is removed."""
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
        self._socket: Path | None = None
        self._began_with = _identity(store), installation()
        self._arrivals: list[float] = []
        self._answering = threading.Lock()
        self._last_event = time.monotonic()

    def run(self, idle: float) -> None:
        # It is a Unix socket in a private folder or a named pipe, and never a port.
        # Closing it fails if the socket has been removed.
        with suppress(FileNotFoundError), Listener(backlog=64) as listener:
            self._socket = None if sys.platform == "win32" else Path(str(listener.address))
            descriptor = os.open(self._card, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600)
            with os.fdopen(descriptor, "w") as card:
                json.dump([listener.address, self._key.hex()], card)
            threading.Thread(target=self._accept, args=[listener], daemon=True).start()
            while self._is_current() and time.monotonic() - self._last_event < idle:
                time.sleep(_WATCH_SECONDS)
            self._card.unlink(missing_ok=True)
        self._answering.acquire()  # The store must stay open for an event that is under way.

    def _is_current(self) -> bool:
        """False once hooks cannot reach it, its store's file is replaced, or its code is old.

        The socket is in the temporary folder, which the system or the host may clear.
        """
        is_reachable = self._card.exists() and (self._socket is None or self._socket.exists())
        return is_reachable and (_identity(self._store), installation()) == self._began_with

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

            self._last_event = arrived = time.monotonic()
            self._arrivals.append(arrived)
            try:
                # One hook has already waited in vain, so the rest are not kept waiting too.
                if arrived - min(self._arrivals) > PATIENCE_SECONDS - 1:
                    send({"error": BUSY})
                    connection.close()
                self._handle(event, send)
            finally:
                self._arrivals.remove(arrived)

    def _handle(self, event: bytes, send: Callable[[object], None]) -> None:
        with self._answering:
            try:
                self._hooks.handle(event, send)
            except (CorecallError, OSError) as error:
                send({"error": str(error)})
            except Exception as error:  # noqa: BLE001 - The next event may well succeed.
                # Not its message, which may quote text that the user later erases.
                print(type(error), *traceback.format_tb(error.__traceback__), file=sys.stderr)
                send({"error": repr(error)})


def _identity(file: Path | None) -> int | None:
    with suppress(OSError):
        return file.stat().st_ino if file else None
    return None
