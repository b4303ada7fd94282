"""Search over any stream, and the upkeep of its indexes."""

import os
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path

import numpy as np

from corecall.errors import InputError, StoreError
from corecall.memory import indexes
from corecall.memory.store import StaleError, Store
from corecall.memory.view import View
from corecall.models.hub import Source
from corecall.process.lazy import Lazy
from corecall.retrieval import coverage, cues, keywords, meaning, overviews, snapshots
from corecall.retrieval.arrays import Ints, Mask, best
from corecall.retrieval.chroma import Chroma, ChromaServer, EmbeddedChroma, ask_for_sweep
from corecall.retrieval.embedders import Choice
from corecall.retrieval.encoder import Encoder
from corecall.retrieval.hosted import HostedEmbedder
from corecall.retrieval.index import Index, origin
from corecall.retrieval.index_cache import IndexCache
from corecall.retrieval.meaning import Probe
from corecall.retrieval.query import HeadStart, Match, Query
from corecall.retrieval.ranking import Ranking
from corecall.retrieval.record_cache import Shelf
from corecall.retrieval.reranker import DEPTH, CrossEncoder, Reranker
from corecall.retrieval.rules import Rules
from corecall.retrieval.selection import allowed_by, choose
from corecall.retrieval.store_embedder import StoreEmbedder
from corecall.retrieval.upkeep import Upkeep

_CANDIDATES = 200
_STREAMS_PER_SWEEP = 20
_MOST_NOTED = 10_000
_SAVING_SHARE = 0.05  # Of the time, at most, goes to saving snapshots unasked.


class Retriever:
    """Safe between threads and across a fork. Nothing is loaded until it is needed."""

    def __init__(
        self,
        store: Store,
        *,
        embedder: Choice = None,
        reindex: bool = False,
        vectors: str = "exact",
        reranker: str | os.PathLike[str] | Reranker | None = None,
        models: Path | None = None,
        offline: bool = False,
    ) -> None:
        source = Source(models, offline)
        self._store = store
        self._chroma = _chroma(store, vectors)
        self.store_embedder = StoreEmbedder(store, embedder, source, reindex=reindex)
        self.embedder = self.store_embedder.embedder
        self.encoder = Encoder(self.embedder)
        self.rules = rules = Rules()
        self.upkeep = Upkeep(store, rules, self.encoder)
        self._reranker = None if reranker is None else CrossEncoder(reranker, source)
        self._cache = Lazy(lambda: IndexCache(rules))
        self._shelf = Lazy(Shelf)
        self._uncopied: set[int] = set()
        self._grown: set[int] = set()
        self._save_at = 0.0
        self._outdated: dict[int, bool] = {}  # Each stream, and whether it is being rebuilt.
        # Whatever this process searches with, an erasure must reach a folder that another made.
        path = store.database.path
        embedded = self._chroma if isinstance(self._chroma, EmbeddedChroma) else None
        self._folder = embedded or (EmbeddedChroma(store, path) if path else None)

    def jobs(self) -> dict[str, Callable[[View, int], int]]:
        """The background work, in order. Each does a batch after a version, and says how far."""
        upkeep = self.upkeep
        return {"keywords": upkeep.keywords, "openings": upkeep.openings, "vectors": self._vectors}

    def anticipate(self, view: View, text: str) -> HeadStart | None:
        """Begins the slowest part of a search on another core, while the caller does the rest."""
        if not view.version or cues.is_pleasantry(text):
            return None
        speakers = self._cache.get().speakers(view.stream)
        return self.encoder.begin(cues.meaning(text, speakers.__contains__))

    def search(self, view: View, query: Query, *, limit: int) -> list[Match]:
        """The best matches among what the view can see, best first."""
        query = cues.without_pleasantry(query)
        if not view.version or not (query.text.strip() or query.previous or query.overview):
            return []
        with self.index(view) as index:
            self._note(view, index)
            visible = index.visible(view)
            if not len(index) or not (allowed := allowed_by(query, index, visible)).any():
                return []
            ranking = self._rank(view, query, index, visible, allowed)
            depth = max(limit, DEPTH) if self._reranker else limit
            choices = choose(ranking, query, allowed, depth)
        head = self._store.view(view.stream)
        found = self._shelf.get().fetch(head, [choice.version for choice in choices])
        matches = [c.match(found[c.version]) for c in choices if c.version in found]
        if self._reranker and matches and not ranking.question.overview:
            asked = f"{ranking.question.earlier} {ranking.question.whole}".strip()
            matches = self._reranker.rerank(asked, matches)
        return matches[:limit]

    @contextmanager
    def ranking(self, view: View, query: Query) -> Iterator[Ranking]:
        """Every record weighed against the query, and not only the best. It holds the index."""
        with self.index(view) as index:
            visible = index.visible(view)
            yield self._rank(view, cues.without_pleasantry(query), index, visible, visible)

    def history_tokens(self, view: View) -> int:
        """An estimate of the size of all the messages in sight, made without reading them."""
        with self.index(view) as index:
            return int(index["tokens"][index.visible(view) & (index["role"] > 0)].sum())

    def index(self, view: View) -> AbstractContextManager[Index]:
        """The stream's index, caught up with the view, for this thread alone."""
        return self._cache.get().open(view, self.encoder.fingerprint())

    def drop_caches(self, stream: int) -> None:
        self._cache.get().drop(stream)
        self._shelf.get().clear()
        self.encoder.forget()

    def forget(self, stream: int) -> bool:
        """Drops what is held of a stream outside the store, after an erasure.

        False if Chroma is down or in another process's hands. A later `sweep` there finishes it.
        """
        self.drop_caches(stream)
        done = self._folder is None or self._folder.forget(stream)
        if isinstance(self._chroma, ChromaServer):
            return self._chroma.forget(stream) and done
        if self._store.setting("chroma_server"):
            ask_for_sweep(self._store, ChromaServer)
            return False
        return done

    def notice(self) -> None:
        """Starts a rebuild if the model's files have changed, or a search met something stale."""
        self.upkeep.notice_model()
        for stream in [stream for stream, begun in self._outdated.copy().items() if not begun]:
            # Once only, or two processes with different rules would undo each other for ever.
            self._outdated[stream] = True
            indexes.rewind(self._store, stream)

    def sweep(self) -> None:
        """Finishes delayed erasures, and lets Chroma and snapshots catch up. Cheap when idle."""
        if time.monotonic() >= self._save_at:
            self.save()
        for chroma in {self._folder, self._chroma}:
            if chroma:
                chroma.sweep()
        if self._chroma and self._uncopied and self._chroma.available():
            for stream in list(self._uncopied)[:_STREAMS_PER_SWEEP]:
                self._uncopied.discard(stream)
                self._copy(self._store.view(stream))

    def save(self) -> None:
        """Takes a snapshot of each large index that has grown enough since its last."""
        began = time.monotonic()
        for stream in list(self._grown):
            self._grown.discard(stream)
            view = self._store.view(stream)
            if snapshots.is_due(view, origin(view.epoch, self.rules, self.encoder.fingerprint())):
                with self.index(view) as index:
                    parts = snapshots.take(index)
                with suppress(StaleError):
                    indexes.put_snapshot(self._store, view, parts)
        self._save_at = began + (time.monotonic() - began) / _SAVING_SHARE

    def reindex(self) -> None:
        """Drops every index outside the store, once the store has rebuilt its own."""
        self._cache.get().clear()
        ask_for_sweep(self._store, EmbeddedChroma)
        ask_for_sweep(self._store, ChromaServer)
        self.sweep()

    def close(self) -> None:
        if isinstance(self.embedder, HostedEmbedder):
            self.embedder.close()
        self._shelf.get().clear()
        self._cache.get().clear()
        for chroma in {self._folder, self._chroma}:
            if chroma:
                chroma.close()

    def _vectors(self, view: View, after: int) -> int:
        reached = self.upkeep.vectors(view, after)
        self._copy(view)
        if reached == view.version >= snapshots.SMALLEST:
            self._grown.add(view.stream)
        return reached

    def _note(self, view: View, index: Index) -> None:
        """Leaves to `sweep` what a search has found to need doing, since a search never writes."""
        if view.version >= snapshots.SMALLEST and len(self._grown) < _MOST_NOTED:
            self._grown.add(view.stream)
        if index.met_outdated and len(self._outdated) < _MOST_NOTED:
            self._outdated.setdefault(view.stream, False)

    def _rank(
        self, view: View, query: Query, index: Index, visible: Mask, allowed: Mask
    ) -> Ranking:
        def is_speaker(key: int) -> bool:
            known = query.by == "both" and key != 0 and key in index.speakers
            return known and bool((visible & (index["speaker"] == key)).any())

        question = cues.read(query, is_speaker)
        overview = query.overview
        probe = None if overview else self._probe(query, question, index)
        if not overview and query.may_ask_for_overview and index["role"].any():
            overview = overviews.asked_for(question, probe)
        if overview:
            question = overviews.narrowed(question, overview, query.now)
            probe = self._probe(query, question, index) if question.meaning else None
        words = keywords.score(index, visible, {} if query.by == "vectors" else question.terms)

        def ranked(probe: Probe | None) -> Ranking:
            among = self._candidates(view, index, probe, words, allowed) if probe else None
            near = meaning.score(index, visible, probe, among)
            return Ranking(index, visible, question, words, near)

        if probe and overview == "timeline":
            probe = coverage.widened(ranked(probe), probe, allowed)
        return ranked(probe)

    def _probe(self, query: Query, question: cues.Question, index: Index) -> Probe | None:
        if query.by == "keywords" or not len(index.vectors):
            return None
        probe = self.encoder.probe(question.meaning, question.earlier, query.head_start)
        if probe and len(probe.vector) != index.vectors.width:
            raise StoreError("The store's vectors are another model's. Run `corecall reindex`.")
        return probe

    def _candidates(
        self, view: View, index: Index, probe: Probe, words: keywords.Keywords, allowed: Mask
    ) -> Ints | None:
        """The vectors worth comparing, with Chroma's help, or None for all of them."""
        # Chroma's neighbours are of the whole stream, and a narrow filter could refuse them all.
        if self._chroma is None or np.count_nonzero(allowed) * 2 < len(index):
            return None
        nearest, searched = self._chroma.nearest(view, index.origin, probe.vector, _CANDIDATES)
        if searched < len(index.vectors):
            self._note_uncopied(view.stream)
        if not searched:
            return None
        by_keyword = meaning.vectors_of(index, best(words.nearby + words.records, _CANDIDATES))
        uncopied = np.arange(searched, len(index.vectors))
        return np.concatenate([nearest[nearest < len(index.vectors)], by_keyword, uncopied])

    def _copy(self, view: View) -> None:
        """Gives Chroma a batch of the stream's vectors, and notes whether it lacks more."""
        if self._chroma is None or not view.stream:
            return
        if self._chroma.available():
            with self.index(view) as index:
                rows = index.vectors.rows.values  # Later appends never change these.
            if self._chroma.extend(view, index.origin, rows) == 0:
                return
        self._note_uncopied(view.stream)

    def _note_uncopied(self, stream: int) -> None:
        if len(self._uncopied) < _MOST_NOTED:  # Else its next search or write notes it.
            self._uncopied.add(stream)


def _chroma(store: Store, vectors: str) -> Chroma | None:
    if vectors == "exact":
        return None
    if isinstance(vectors, str) and vectors.startswith(("http://", "https://")):
        return ChromaServer(store, vectors)
    if vectors != "chroma":
        raise InputError(
            f"vectors must be 'exact', 'chroma' or a Chroma server's URL, not {vectors!r}."
        )
    if store.database.path is None:
        raise InputError("Embedded Chroma needs a store in a file. Give a Chroma server's URL.")
    return EmbeddedChroma(store, store.database.path)
