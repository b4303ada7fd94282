"""The front door."""

import os
from collections.abc import Callable
from datetime import timedelta
from types import TracebackType
from typing import Self, get_args

from corecall.compression.summarizer import Summarizer
from corecall.compression.tokens import load_counter
from corecall.errors import InputError
from corecall.handles.compaction import CompactionReport, compact
from corecall.handles.engine import Engine
from corecall.handles.owner import Owner, stream_of
from corecall.handles.stream import Stream
from corecall.handles.user import User
from corecall.handles.withheld import OnForget, set_on_forget
from corecall.handles.world import World
from corecall.memory import copy
from corecall.memory.databases.location import Location, connect
from corecall.memory.records import values
from corecall.memory.store import WORLD, Store, user_stream
from corecall.memory.verify import damage, verify
from corecall.models.llm import LLM
from corecall.prompt.builder import Builder
from corecall.retrieval.embedders import Choice
from corecall.retrieval.reranker import Reranker
from corecall.retrieval.retriever import Retriever


class Memory:
    """Opens or creates a store. Safe to share between threads, and to use after a fork.

    `embedder` defaults to the one that the store was built with. To switch, pass another with
    `reindex=True`. With "none", no model is loaded and search is by keyword.
    With `background=False`, each write finishes its own follow-up work.
    `on_forget` says what a user's "forget that" does from now on, and the store keeps the choice:
    "withhold", which can be undone, or "erase".
    """

    def __init__(
        self,
        location: Location,
        *,
        create: bool = True,
        embedder: Choice = None,
        reindex: bool = False,
        vectors: str = "exact",
        reranker: str | os.PathLike[str] | Reranker | None = None,
        counter: str | Callable[[str], int] = "o200k_base",
        llm: LLM | None = None,
        capture: bool = True,
        background: bool = True,
        models: str | os.PathLike[str] | None = None,
        offline: bool = False,
        recall_tokens: int | None = None,
        captured_share: float | None = None,
        image_tokens: int = 1000,
        on_forget: OnForget | None = None,
    ) -> None:
        if recall_tokens is not None:
            values.whole(recall_tokens, "recall_tokens", least=0)
        values.whole(image_tokens, "image_tokens", least=0)
        if not (captured_share is None or values.is_between(captured_share, 0, 1)):
            raise InputError(f"captured_share must be from 0 to 1, not {captured_share!r}.")
        if on_forget is not None:
            values.choice(on_forget, "value of on_forget", get_args(OnForget))
        llm = llm if llm is None or isinstance(llm, LLM) else LLM(llm)
        folder = None if models is None else values.path(models, "models folder")
        count = load_counter(counter, models=folder, offline=offline)

        store = Store(connect(location, create=create))
        try:
            retriever = Retriever(
                store,
                embedder=embedder,
                reindex=reindex,
                vectors=vectors,
                reranker=reranker,
                models=folder,
                offline=offline,
            )
        except BaseException:
            store.database.close()
            raise
        summarizer = Summarizer(store, llm=llm)
        builder = Builder(retriever, summarizer, count, recall_tokens, captured_share, image_tokens)
        engine = Engine(store, builder, llm=llm, capture=capture, background=background)
        self._engine = engine.for_handles()
        try:
            start = self._engine.reindex if reindex else self._engine.start
            start()
            if on_forget:
                set_on_forget(store, on_forget)
        except BaseException:
            self.close(wait=False)
            raise

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        self.close(wait=error is None)

    def user(self, id: str, *, scope: str | None = None) -> User:
        """Ids are opaque, and compared exactly. A user exists from their first write."""
        return User(self._engine, id, scope)

    def users(self) -> list[str]:
        """Every user's id, oldest first."""
        prefix = user_stream("")
        return [
            s.removeprefix(prefix) for s in self._engine.store.streams() if s.startswith(prefix)
        ]

    @property
    def world(self) -> World:
        return World(Stream(self._engine, WORLD))

    def flush(self) -> None:
        """Waits for background work, and raises its failure."""
        self._engine.flush()

    def compact(
        self, *, user: str | None = None, retention: timedelta | None = None, dry_run: bool = False
    ) -> CompactionReport:
        """Updates summaries, merges duplicate knowledge and prunes expired session state.

        With `retention` it also erases, for good, messages and finished tasks older than that.
        """
        return compact(self._engine, user=user, retention=retention, dry_run=dry_run)

    def verify(self) -> list[str]:
        """Checks the file, and each log against its views. Returns what is wrong, in words."""
        store = self._engine.store
        if found := damage(store):
            return found
        return [
            f"{name}: {problem}"
            for name, stream in store.streams().items()
            for problem in verify(store, stream) + self._engine.stale(stream)
        ]

    def backup(self, path: str | os.PathLike[str]) -> None:
        """Copies the store to a new SQLite file, consistently, while others go on writing."""
        copy.backup(self._engine.store.database, values.path(path, "backup"))

    def close(self, *, wait: bool = True) -> None:
        """With `wait`, first finishes the work that follows this process's writes."""
        self._engine.close(wait=wait)


def engine_of(handle: Memory | Owner) -> Engine:
    """The way in for the package's own edges, such as the CLI and the server."""
    return stream_of(handle).engine if isinstance(handle, Owner) else handle._engine  # noqa: SLF001
