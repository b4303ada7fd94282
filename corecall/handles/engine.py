"""The parts behind one `Memory`, wired together. Every handle shares them."""

import copy
import warnings
import weakref
from collections.abc import Sequence
from contextlib import suppress
from functools import partial

from corecall.capture.capturer import Capturer
from corecall.compression.summarizer import Summarizer
from corecall.errors import CorecallWarning, ModelError, StoreError
from corecall.handles.withheld import erase_step
from corecall.handles.worker import Job, Worker
from corecall.memory.changes import conversation, withholding
from corecall.memory.draft import Draft
from corecall.memory.records.base import Message
from corecall.memory.store import Store
from corecall.memory.view import View
from corecall.models.llm import LLM
from corecall.process import deadline
from corecall.process.caches import clear_caches
from corecall.process.priority import urgent
from corecall.process.tracing import private, traced
from corecall.prompt.builder import Builder
from corecall.prompt.prompt import HeldPrompts
from corecall.retrieval.query import Match, Query

# A process may open one store many times, and an erasure must reach the caches of them all.
_engines: "weakref.WeakValueDictionary[int, Engine]" = weakref.WeakValueDictionary()


class Engine:
    def __init__(
        self, store: Store, builder: Builder, *, llm: LLM | None, capture: bool, background: bool
    ) -> None:
        self.store, self.builder = store, builder
        self.retriever, self.count = builder.retriever, builder.counter
        self.summarizer: Summarizer = builder.summarizer
        self.held = HeldPrompts()
        self.captures = capture
        self._background = background
        self._store_embedder = self.retriever.store_embedder
        self.capturer = Capturer(store, llm=llm)

        words: dict[str, Job] = {"capture": self.capturer.step, "summaries": self.summarizer.step}
        words["withheld"] = partial(erase_step, store, self.after_erasure)
        # Two threads, so that vectors never wait for an LLM, and embedding overlaps the rest.
        indexing = {name: self._checked(job) for name, job in self.retriever.jobs().items()}
        vectors = Worker(store, indexing, chores=self._chores)
        self._workers = [vectors, Worker(store, words, follower=vectors if background else None)]
        self.jobs = ["vectors", *words]
        store.terms = self.retriever.rules.entry
        store.on_commit = self._follow_write
        _engines[id(self)] = self

    def for_handles(self) -> "Engine":
        """A twin with the same parts, which only handles refer to.

        The workers' threads keep this engine alive. When the twin goes, the application has
        dropped its last handle without `close`, so they finish their work and end.
        """
        twin = copy.copy(self)
        weakref.finalize(twin, self._retire).atexit = False
        return twin

    def add(self, draft: Draft, messages: Sequence[Message]) -> list[Message]:
        """Appends those that are new, with what the quick rules capture, and returns them."""
        if not self.captures:
            messages = [message.changed({"capture": "none"}) for message in messages]
        added = conversation.append(draft, messages)
        withholding.withhold_answers(draft, added)
        self.capturer.quick(draft, added)
        return added

    def search(self, view: View, query: Query, *, limit: int) -> list[Match]:
        self.before_search(view)
        with urgent(), traced("search", by=query.by, **private(query=query.text)) as facts:
            matches = self.retriever.search(view, query, limit=limit)
            facts["hits"] = len(matches)
        return matches

    def before_search(self, view: View) -> None:
        if view.epoch:  # Another process may have reindexed since this one opened the store.
            self._store_embedder.check()
        if self._background:
            for worker in self._workers:
                worker.wake()

    def after_erasure(self, stream: int) -> bool:
        """Clears caches, indexes and files. False, with a warning, if part of that must wait."""
        for engine in (ref() for ref in _engines.valuerefs()):
            if engine and engine.store.database.path == self.store.database.path:
                engine.drop_caches(stream)
        clear_caches()
        indexes, files = self.retriever.forget(stream), self.store.scrub()
        if not (indexes and files):
            cause = "the Chroma index is in use or down" if files else "a reader has the store open"
            warnings.warn(
                f"It is erased and no call returns it, but its bytes remain for now: {cause}. "
                "The clean-up finishes in the background, or at the next flush or compaction.",
                CorecallWarning,
                stacklevel=3,
            )
            if self._background:
                self._workers[0].wake()
        return indexes and files

    def drop_caches(self, stream: int) -> None:
        self.held.clear()
        self.builder.transcripts.clear()
        self.builder.catalogues.clear()
        self.capturer.forget(stream)
        self.summarizer.forget()
        self.retriever.drop_caches(stream)

    def start(self) -> None:
        """Checks the store's embedder, and has indexes that are out of date rebuilt."""
        self._store_embedder.adopt()
        self.retriever.upkeep.notice_rules()

    def reindex(self) -> None:
        """Rebuilds every view and index from the log, with this engine's embedder."""
        try:
            self.retriever.encoder.embed(["Is the model there?"])
        except ModelError as error:
            raise ModelError(f"{error} The indexes were left as they were.") from error
        self._store_embedder.disown()
        for stream in self.store.streams().values():
            self.store.reindex(stream)
        self.retriever.reindex()
        self._store_embedder.record()
        self.retriever.upkeep.notice_rules()
        self.flush()

    def flush(self, streams: Sequence[int] | None = None) -> None:
        self.retriever.notice()
        for worker in reversed(self._workers):  # What is captured needs vectors too.
            worker.finish(streams)
        self._chores()
        self.retriever.save()

    def stale(self, stream: int) -> list[str]:
        """What in a stream's indexes is out of date, in words."""
        view = self.store.view(stream)
        try:
            with self.retriever.index(view):
                pass
            counts = self.retriever.upkeep.stale(view)
        except Exception as error:  # noqa: BLE001 - Damaged bytes can make a reader raise anything.
            return [f"The search index cannot be read ({error}). `corecall reindex` rebuilds it."]
        return [
            f"The index is stale: {count:,} of its {what} must be made again. That happens in the "
            "background, or now with `corecall reindex --pending`."
            for what, count in counts.items()
        ]

    def close(self, *, wait: bool) -> None:
        try:
            for worker in reversed(self._workers):
                worker.close(wait=wait)
            if wait:
                with suppress(StoreError):  # A snapshot only saves time.
                    self.retriever.save()
        finally:
            self.retriever.close()
            self.store.database.close()

    def _checked(self, job: Job) -> Job:
        """Another process may reindex at any time, and two models' vectors must never mix."""

        def checked(view: View, after: int) -> int:
            self._store_embedder.check()
            return job(view, after)

        return checked

    def _retire(self) -> None:
        """On a thread, since the garbage collector can call it anywhere, even under a lock."""

        def finish() -> None:
            for worker in reversed(self._workers):
                worker.close(wait=True)
            self.store.database.rest()

        if not self._workers[0].closed:
            deadline.start(finish, name="closing")

    def _chores(self) -> None:
        self.store.scrub()
        self.retriever.notice()
        self.retriever.sweep()

    def _follow_write(self, stream: int, before: int, events: int) -> None:
        for worker in reversed(self._workers):
            if self._background:
                worker.wake(stream, events)
            else:
                worker.follow(stream, before)
