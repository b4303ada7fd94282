"""A store and a retriever with no facade, where the test decides when embedding happens."""

import zlib
from datetime import UTC, datetime, timedelta

import numpy as np

from corecall.memory.databases.sqlite import SQLite
from corecall.memory.records.base import Knowledge, Message
from corecall.memory.store import WORLD, Store
from corecall.retrieval.query import Query
from corecall.retrieval.retriever import Retriever

START = datetime(2026, 3, 2, 9, tzinfo=UTC)
NOW = START + timedelta(days=100)
SMALL_TALK = [
    "The bus was late again this morning.",
    "Simmer the lentils until they are soft.",
    "That film was far too long.",
    "Remember to water the ferns.",
    "The invoice is due at the end of the quarter.",
    "Glaciers carve valleys very slowly.",
]


class Letters:
    """Embeds by three-letter runs, so it finds misspellings that keywords cannot."""

    name = "letters"

    def embed(self, texts, *, query=False):
        vectors = np.zeros((len(texts), 256), np.float32)
        for row, text in zip(vectors, texts, strict=True):
            letters = text.lower().partition(": ")[0 if query else 2].encode(errors="replace")
            for at in range(len(letters) - 2):
                code = zlib.crc32(letters[at : at + 3])
                row[code % 256] += 1 if code & 256 else -1
        return vectors


class Streams:
    def __init__(self, folder, **settings):
        self.store = Store(SQLite(folder / "memory.db", create=True))
        self.retriever = Retriever(self.store, **settings)
        self.store.terms = self.retriever.rules.entry

    def close(self):
        self.retriever.close()
        self.store.database.close()

    def view(self, user="ada"):
        return self.store.view(user)

    def say(self, *texts, user="ada", day=0, role="user", name=None, session=None, scope=None):
        place = {"at": START + timedelta(days=day), "session": session or f"day {day}"}
        bodies = [{"role": role, "content": text, "name": name} for text in texts]
        with self.store.write(user) as draft:
            return [draft.put(Message(body=body, scope=scope, **place)) for body in bodies]

    def chat(self, *, user="ada", days=range(50, 56)):
        """Sessions about nothing, for a match to stand out from."""
        for day, text in zip(days, SMALL_TALK, strict=False):
            self.say(text, user=user, day=day)

    def know(self, key, text, *, source=None):
        with self.store.write(WORLD) as draft:
            draft.put(Knowledge(key=key, text=text, source=source, at=START))

    def embed(self):
        for stream in self.store.streams().values():
            view = self.store.view(stream)
            for name, job in self.retriever.jobs().items():
                after = 0
                while after < (after := job(view, after)) < view.version:
                    pass
                self.store.advance(self.store.view(stream), {name: after})

    def matches(self, text, *, view=None, limit=10, **options):
        query = Query(text, NOW, **options)
        return self.retriever.search(view or self.view(), query, limit=limit)

    def find(self, text, **options):
        return [match.record.searchable for match in self.matches(text, **options)]

    def scores(self, text, **options):
        return [(match.record.searchable, match.score) for match in self.matches(text, **options)]
