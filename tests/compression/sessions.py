"""A store with one session, driven below the facade so that tests decide when the job runs."""

import random
from datetime import UTC, datetime, timedelta

from corecall.compression.summarizer import Summarizer
from corecall.memory.changes import forgetting
from corecall.memory.databases.sqlite import SQLite
from corecall.memory.records.base import Message
from corecall.memory.records.summaries import Summary
from corecall.memory.store import Store

MONDAY = datetime(2026, 3, 2, tzinfo=UTC)
STREAM = "user:ada"


def count(text):
    return (len(text) + 3) // 4


def chatter(size, first=0):
    """Messages that each name their own number and an invented word."""
    texts = []
    for number in range(first, first + size):
        word = "".join(random.Random(number).choices("bdfgklmnprstvz", k=7))
        texts.append(f"Thanks, that sounds great! We shipped {word} in build {number}.")
    return texts


class Session:
    def __init__(self, path, llm=None):
        self.store = Store(SQLite(path, create=True))
        self.summarizer = Summarizer(self.store, llm=llm)
        self.cursor = self.added = 0

    @property
    def view(self):
        return self.store.view(STREAM)

    def add(self, said, *, at=None, session="s", scope=None):
        """Texts alternate between the user and the assistant, a minute apart unless `at`."""
        messages = []
        with self.store.write(STREAM) as draft:
            for body in said:
                if isinstance(body, str):
                    body = {"role": ("user", "assistant")[self.added % 2], "content": body}
                when = at or MONDAY + timedelta(minutes=self.added)
                messages.append(
                    draft.put(Message(session=session, at=when, scope=scope, body=body))
                )
                self.added += 1
        return [self.view.get(Message, message.id) for message in messages]

    def retract(self, messages):
        with self.store.write(STREAM) as draft:
            forgetting.retract(draft, messages)

    def forget(self, messages):
        with self.store.write(STREAM) as draft:
            forgetting.forget(draft, messages)

    def step(self):
        before, self.cursor = self.cursor, self.summarizer.step(self.view, self.cursor)
        assert self.cursor > before or before == self.view.version

    def catch_up(self):
        while self.cursor < self.view.version:
            self.step()

    def summaries(self, level):
        return sorted((s for s in self.view.read(Summary) if s.level == level), key=lambda s: s.end)

    def digest(self, budget, *, before=None, fresh=False, view=None):
        """With `fresh`, as another process would see it."""
        summarizer = Summarizer(self.store) if fresh else self.summarizer
        return summarizer.summarize(
            view or self.view, "s", budget=budget, count=count, before=before
        )
