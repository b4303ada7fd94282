"""Search over any stream, and the upkeep of its indexes."""

import os
from dataclasses import replace
from pathlib import Path

import numpy as np

from corecall.errors import InputError, StoreError
from corecall.memory.records.base import Record
from corecall.memory.store import Store
from corecall.memory.view import View
from corecall.models.hub import Source
from corecall.process.lazy import Lazy
from corecall.retrieval import cues, embedders, index_format, keywords, meaning
from corecall.retrieval.arrays import Ints, Mask, best
from corecall.retrieval.chroma import Chroma, ChromaServer, EmbeddedChroma, ask_for_sweep
from corecall.retrieval.embedders import Embedder
from corecall.retrieval.encoder import Encoder
from corecall.retrieval.index import Cache, Index
from corecall.retrieval.meaning import Probe
from corecall.retrieval.query import HeadStart, Match, Query
from corecall.retrieval.ranking import Ranking
from corecall.retrieval.record_cache import Shelf
from corecall.retrieval.reranker import DEPTH, CrossEncoder, Reranker
from corecall.retrieval.selection import allowed_by, choose

_BATCH = 96
_CANDIDATES = 200
_STREAMS_PER_SWEEP = 20
_MOST_UNCOPIED = 10_000


class Retriever:
    """Safe between threads and across a fork. Nothing is loaded until it is needed."""

    def __init__(
        self,
        store: Store,
        *,
        embedder: str | os.PathLike[str] | Embedder | None = None,
        vectors: str = "exact",
        reranker: str | os.PathLike[str] | Reranker | None = None,
        models: Path | None = None,
        offline: bool = False,
    ) -> None:
        source = Source(models, offline)
        self._store = store
        self._chroma = _chroma(store, vectors)
        self.embedder = embedders.choose(embedder, source)
        self._encoder = Encoder(self.embedder)
        self._reranker = None if reranker is None else CrossEncoder(reranker, source)
        self._cache = Lazy(Cache)
        self._shelf = Lazy(Shelf)
        self._uncopied: set[int] = set()
        # Whatever this process searches with, an erasure must reach a folder that another made.
        path = store.database.path
        embedded = self._chroma if isinstance(self._chroma, EmbeddedChroma) else None
        self._folder = embedded or (EmbeddedChroma(store, path) if path else None)

    def terms(self, record: Record) -> bytes:
        return index_format.write(record)

    def embed(self, view: View, after: int) -> int:
        """Embeds the next batch. Returns the version it reached, or `after` with no model."""
        records = view.written(after=after, limit=_BATCH)
        reached = view.version if len(records) < _BATCH else records[-1].version
        texts: dict[int, list[str]] = {}
        for record in records:
            if sum(map(len, texts.values())) >= _BATCH:
                reached = record.version - 1
                break
            if record.searchable:
                texts[record.version] = index_format.texts_to_embed(record)
        if not texts:
            return reached
        rows = self._encoder.passages([text for each in texts.values() for text in each])
        if rows is None:
            return after
        parts = np.split(rows, np.cumsum([len(each) for each in texts.values()])[:-1])
        self._store.put_vectors(view, {v: p.tobytes() for v, p in zip(texts, parts, strict=True)})
        self._copy(view)
        return reached

    def anticipate(self, view: View, text: str) -> HeadStart | None:
        """Begins the slowest part of a search on another core, while the caller does the rest."""
        if not view.version or cues.is_pleasantry(text):
            return None
        speakers = self._cache.get().speakers(view.stream)
        return self._encoder.begin(cues.meaning(text, speakers.__contains__))

    def search(self, view: View, query: Query, *, limit: int) -> list[Match]:
        """The best matches among what the view can see, best first."""
        if query.budget is not None and cues.is_pleasantry(query.text):
            query = replace(query, text="")
        if not view.version or not (query.text.strip() or query.previous):
            return []
        with self._cache.get().open(view) as index:
            visible = index.visible(view)
            if not len(index) or not (allowed := allowed_by(query, index, visible)).any():
                return []
            ranking = self._rank(view, query, index, visible, allowed)
            depth = max(limit, DEPTH) if self._reranker else limit
            choices = choose(ranking, query, allowed, depth)
        head = self._store.view(view.stream)
        found = self._shelf.get().fetch(head, [choice.version for choice in choices])
        matches = [c.match(found[c.version]) for c in choices if c.version in found]
        if self._reranker and matches:
            asked = f"{ranking.question.earlier} {ranking.question.whole}".strip()
            matches = self._reranker.rerank(asked, matches)
        return matches[:limit]

    def history_tokens(self, view: View) -> int:
        """An estimate of the size of all the messages in sight, made without reading them."""
        with self._cache.get().open(view) as index:
            return int(index["tokens"][index.visible(view) & (index["role"] > 0)].sum())

    def forget(self, stream: int) -> bool:
        """Drops what is held of a stream outside the store, after an erasure.

        False if Chroma is down or in another process's hands. A later `sweep` there finishes it.
        """
        self._cache.get().drop(stream)
        self._shelf.get().clear()
        self._encoder.forget()
        done = self._folder is None or self._folder.forget(stream)
        if isinstance(self._chroma, ChromaServer):
            return self._chroma.forget(stream) and done
        if self._store.setting("chroma_server"):
            ask_for_sweep(self._store, ChromaServer)
            return False
        return done

    def sweep(self) -> None:
        """Finishes delayed erasures and lets Chroma catch up. Cheap if there is nothing to do."""
        for chroma in {self._folder, self._chroma}:
            if chroma:
                chroma.sweep()
        if self._chroma and self._uncopied and self._chroma.available():
            for stream in list(self._uncopied)[:_STREAMS_PER_SWEEP]:
                self._uncopied.discard(stream)
                self._copy(self._store.view(stream))

    def reindex(self) -> None:
        """Drops every index outside the store, once the store has rebuilt its own."""
        self._cache.get().clear()
        ask_for_sweep(self._store, EmbeddedChroma)
        ask_for_sweep(self._store, ChromaServer)
        self.sweep()

    def close(self) -> None:
        self._shelf.get().clear()
        self._cache.get().clear()
        for chroma in {self._folder, self._chroma}:
            if chroma:
                chroma.close()

    def _rank(
        self, view: View, query: Query, index: Index, visible: Mask, allowed: Mask
    ) -> Ranking:
        def is_speaker(key: int) -> bool:
            known = query.by == "both" and key != 0 and key in index.speakers
            return known and bool((visible & (index["speaker"] == key)).any())

        question = cues.read(query, is_speaker)
        words = keywords.score(index, visible, {} if query.by == "vectors" else question.terms)
        comparable = query.by != "keywords" and len(index.vectors)
        asked = (question.meaning, question.earlier, query.head_start)
        probe = self._encoder.probe(*asked) if comparable else None
        if probe and len(probe.vector) != index.vectors.width:
            raise StoreError("The store's vectors are another model's. Run `corecall reindex`.")
        among = self._candidates(view, index, probe, words, allowed) if probe else None
        return Ranking(index, question, words, meaning.score(index, visible, probe, among))

    def _candidates(
        self, view: View, index: Index, probe: Probe, words: keywords.Keywords, allowed: Mask
    ) -> Ints | None:
        """The vectors worth comparing, with Chroma's help, or None for all of them."""
        # Chroma's neighbours are of the whole stream, and a narrow filter could refuse them all.
        if self._chroma is None or np.count_nonzero(allowed) * 2 < len(index):
            return None
        nearest, searched = self._chroma.nearest(view, probe.vector, _CANDIDATES)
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
            with self._cache.get().open(view) as index:
                rows = index.vectors.rows.values  # Later appends never change these.
            if self._chroma.extend(view, rows) == 0:
                return
        self._note_uncopied(view.stream)

    def _note_uncopied(self, stream: int) -> None:
        if len(self._uncopied) < _MOST_UNCOPIED:  # Else its next search or write notes it.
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
