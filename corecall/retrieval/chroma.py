"""A copy of the vectors in Chroma, embedded or on a server, for finding neighbours quickly.

The store stays the truth. Each stream has a collection whose ids are the numbers of its vectors
in its index, so a collection's size says how far it has got. The index's `origin` says whether
those numbers still mean the same. A collection never holds text.
"""

import secrets
import shutil
import threading
import time
import warnings
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar
from urllib.parse import urlsplit

import numpy as np
from numpy.typing import NDArray

from corecall.errors import CorecallWarning, InputError, StoreError
from corecall.memory.store import Store
from corecall.memory.view import View
from corecall.models.hub import first_line
from corecall.process.lazy import Lazy
from corecall.retrieval.arrays import Ints

if TYPE_CHECKING:
    from filelock import BaseFileLock

BATCH = 1000
TIMEOUT = 5.0
REST = 5.0
"""Seconds for which Chroma is left alone after a failure, so that calls do not each wait for it."""

_MOST_HANDLES = 1000
_INDEX = {"hnsw": {"space": "cosine"}}


@dataclass
class _Copy:
    collection: Any
    origin: str
    size: int


@dataclass
class _State:
    """What one process knows. A forked child starts afresh."""

    lock: threading.RLock = field(default_factory=threading.RLock)
    client: Any = None
    ownership: "BaseFileLock | None" = None
    copies: dict[int, _Copy] = field(default_factory=dict)
    resting_until: float = 0.0
    warned: bool = False


class _UnavailableError(Exception):
    """Chroma is resting after a failure, or another process has the folder."""


class Chroma(ABC):
    """No failure of Chroma's reaches the caller: it warns, and the caller searches exactly."""

    label: ClassVar[str]

    def __init__(self, store: Store) -> None:
        self._store = store
        self._state = Lazy(_State)

    def available(self) -> bool:
        with self._attempt():
            self._client()
            return True
        return False

    def nearest(
        self, view: View, origin: str, query: NDArray[np.int8], count: int
    ) -> tuple[Ints, int]:
        """The numbers of the nearest vectors, and how many vectors were searched."""
        with self._attempt():
            copy = self._copy(view, origin)
            if size := copy.size:
                [ids] = copy.collection.query(
                    query_embeddings=query[None].astype(np.float32),
                    n_results=min(count, size),
                    include=[],
                )["ids"]
                return np.array(ids, np.int64), size
        return np.empty(0, np.int64), 0

    def extend(self, view: View, origin: str, vectors: NDArray[np.int8]) -> int | None:
        """Copies one batch of the stream's vectors. Returns how many are left, or None if down."""
        left = None
        with self._attempt():
            copy = self._copy(view, origin)
            start = copy.size = copy.collection.count()
            if len(batch := vectors[start : start + BATCH]):
                ids = [str(number) for number in range(start, start + len(batch))]
                copy.collection.upsert(ids=ids, embeddings=batch.astype(np.float32))
                copy.size = start + len(batch)
            left = max(len(vectors) - copy.size, 0)
            self._state.get().warned = False
        if not self._current(view.stream, view.epoch):
            self.forget(view.stream)  # Something was erased while this batch was on its way.
        return left

    def forget(self, stream: int) -> bool:
        """Removes a stream's vectors. False if that is left to a later `sweep`, in any process."""
        self._state.get().copies.pop(stream, None)
        if self._remove(stream):
            return True
        ask_for_sweep(self._store, type(self))
        return False

    def sweep(self) -> None:
        """Removes what an earlier `forget` could not."""
        asked = self._store.setting(f"{self.label}_stale")
        if asked and asked != self._store.setting(f"{self.label}_swept") and self._remove(None):
            self._store.set_setting(f"{self.label}_swept", asked)

    def close(self) -> None:
        state = self._state.get()
        with state.lock:
            self._disconnect(state)
            if state.ownership:
                state.ownership.release()
                state.ownership = None

    @abstractmethod
    def _connect(self, state: _State) -> Any:
        """A new client."""

    @abstractmethod
    def _remove(self, stream: int | None) -> bool:
        """Removes one stream's vectors, or those of every stream that has had an erasure."""

    @abstractmethod
    def _name(self, view: View) -> str:
        """Names the stream's collection, noting first that it is about to exist."""

    def _current(self, stream: int, epoch: int) -> bool:
        head = self._store.view(stream)
        return bool(head.stream) and head.epoch == epoch

    def _client(self) -> Any:
        state = self._state.get()
        with state.lock:
            if time.monotonic() < state.resting_until:
                raise _UnavailableError
            state.client = state.client or self._connect(state)
            return state.client

    def _copy(self, view: View, origin: str) -> _Copy:
        copies, client = self._state.get().copies, self._client()
        if (copy := copies.get(view.stream)) and copy.origin == origin:
            return copy
        if not self._current(view.stream, view.epoch):
            raise _UnavailableError
        name = self._name(view)
        options = {"metadata": {"epoch": view.epoch, "origin": origin}, "configuration": _INDEX}
        collection = client.get_or_create_collection(name, embedding_function=None, **options)
        if collection.metadata.get("origin") != origin:
            client.delete_collection(name)
            collection = client.get_or_create_collection(name, embedding_function=None, **options)
        if len(copies) >= _MOST_HANDLES:
            copies.clear()
        copy = copies[view.stream] = _Copy(collection, origin, collection.count())
        return copy

    @contextmanager
    def _attempt(self) -> Iterator[None]:
        state = self._state.get()
        try:
            yield
        except _UnavailableError:
            pass
        except StoreError:
            raise
        except Exception as error:  # noqa: BLE001 (Chroma raises anything, bare Exception included.)
            self._recover(state)
            state.resting_until = time.monotonic() + REST
            if not state.warned:
                state.warned = True
                warnings.warn(
                    f"Chroma failed ({first_line(error)}). Vectors are searched exactly until it "
                    "is back, and it will catch up by itself.",
                    CorecallWarning,
                    stacklevel=2,
                )

    def _recover(self, state: _State) -> None:
        state.copies.clear()

    def _disconnect(self, state: _State) -> None:
        client, state.client = state.client, None
        state.copies.clear()
        if client is not None:
            client.close()


class EmbeddedChroma(Chroma):
    """Lives in a folder beside the store. The first process to use it keeps it until it closes."""

    label = "chroma_folder"

    def __init__(self, store: Store, path: Path) -> None:
        super().__init__(store)
        self._folder = Path(f"{path}.chroma")
        self._marks = self._folder / "streams"
        self._lock_file = Path(f"{path}.locks") / "chroma"

    def _connect(self, state: _State) -> Any:
        if not self._own(state):
            state.resting_until = time.monotonic() + REST
            raise _UnavailableError
        self._remove(None)  # A process may have died between an erasure and its clean-up.
        import chromadb

        # Chroma remembers a path that failed to open, so each rebuild gets a new one.
        data = next(self._folder.glob("data-*"), self._folder / f"data-{secrets.token_hex(4)}")
        return chromadb.PersistentClient(data, chromadb.Settings(anonymized_telemetry=False))

    def _own(self, state: _State) -> bool:
        import filelock

        if state.ownership is None:
            lock = filelock.FileLock(self._lock_file, blocking=False, thread_local=False)
            with suppress(filelock.Timeout):
                lock.acquire()
                state.ownership = lock
        return state.ownership is not None

    def _name(self, view: View) -> str:
        self._marks.mkdir(parents=True, exist_ok=True)
        (self._marks / f"{view.stream}-{view.epoch}").touch()
        return f"stream-{view.stream}"

    def _remove(self, stream: int | None) -> bool:
        # Chroma leaves deleted vectors in its files, so the whole folder goes and is built again.
        state = self._state.get()
        with state.lock:
            marks = (mark.name.split("-") for mark in self._marks.glob(f"{stream or '*'}-*"))
            if all(self._current(int(held), int(epoch)) for held, epoch in marks):
                return True
            owned = state.ownership is not None
            if not self._own(state):
                return False
            try:
                self._wipe(state)
            finally:
                if not owned:
                    self.close()
            return True

    def _wipe(self, state: _State) -> None:
        self._disconnect(state)
        try:
            # The marks go last, so that an interrupted wipe is done again.
            for path in sorted(self._folder.glob("*"), key=lambda path: path == self._marks):
                shutil.rmtree(path) if path.is_dir() else path.unlink()
        except OSError as error:
            raise StoreError(f"Cannot clear {self._folder}: {error.strerror}.") from error

    def _recover(self, state: _State) -> None:
        if state.ownership:
            self._wipe(state)  # It may be damaged, and the store has everything that was in it.

    @contextmanager
    def _attempt(self) -> Iterator[None]:
        # Held throughout, so that the folder is never wiped under a call.
        with self._state.get().lock, super()._attempt():
            yield


class ChromaServer(Chroma):
    """Any number of processes, and of stores, may share one server."""

    label = "chroma_server"

    def __init__(self, store: Store, url: str) -> None:
        super().__init__(store)
        try:
            parts = urlsplit(url)
            plain = parts.hostname and parts.port != 0 and not (parts.username or parts.query)
        except ValueError:
            plain = False
        if not plain:
            raise InputError(
                "A Chroma server's URL must look like http://host:8000, with no login."
            )
        self._url = url.rstrip("/")

    def _connect(self, state: _State) -> Any:
        import chromadb
        import httpx

        # Chroma's client has no timeout, and makes its first calls before one can be set.
        httpx.get(f"{self._url}/api/v2/heartbeat", timeout=TIMEOUT).raise_for_status()
        client = chromadb.HttpClient(
            self._url,
            ssl=self._url.startswith("https"),
            settings=chromadb.Settings(anonymized_telemetry=False),
        )
        client._server._session.timeout = TIMEOUT  # noqa: SLF001 - It has no option for this.
        return client

    def _disconnect(self, state: _State) -> None:
        if state.client is not None:
            # Its own close() leaves the sockets open.
            state.client._server._session.close()  # noqa: SLF001
        super()._disconnect(state)

    def _prefix(self) -> str:
        """Tells this store's collections from others' on the server."""
        if self._store.setting("chroma_server") is None:
            with self._store.database.claim("chroma-server") as alone:
                if not alone:
                    raise _UnavailableError
                if self._store.setting("chroma_server") is None:
                    self._store.set_setting("chroma_server", secrets.token_hex(8))
        return f"corecall-{self._store.setting('chroma_server')}-"

    def _name(self, view: View) -> str:
        return f"{self._prefix()}{view.stream}"

    def _remove(self, stream: int | None) -> bool:
        from chromadb.errors import NotFoundError

        with self._attempt():
            client, prefix = self._client(), self._prefix()
            for stale in [stream] if stream else list(self._stale(client, prefix)):
                with suppress(NotFoundError):
                    client.delete_collection(f"{prefix}{stale}")
            return True
        return False

    def _stale(self, client: Any, prefix: str) -> Iterator[int]:
        for offset in range(0, client.count_collections(), BATCH):
            for collection in client.list_collections(limit=BATCH, offset=offset):
                if collection.name.startswith(prefix):
                    stream = int(collection.name.removeprefix(prefix))
                    if not self._current(stream, collection.metadata["epoch"]):
                        yield stream


def ask_for_sweep(store: Store, kind: type[Chroma]) -> None:
    """Has the next process that can reach such a Chroma look it over for erased vectors."""
    store.set_setting(f"{kind.label}_stale", secrets.token_hex(8))
