from datetime import UTC, datetime, timedelta

import pytest

from corecall.capture.capturer import Capturer
from corecall.memory.databases.sqlite import SQLite
from corecall.memory.records.base import CURRENT, POSSIBLE, Item, Message
from corecall.memory.records.tasks import Task
from corecall.memory.store import Store

START = datetime(2026, 3, 1, tzinfo=UTC)


class Chat:
    """One user's stream with capture on, where the test decides when background work runs."""

    def __init__(self, store):
        self.store = store
        self.capturer = Capturer(store)
        self.days = 0

    def say(self, *contents, role="user", day=None, scope=None, capture="all", name=None):
        self.days += 1
        at = START + timedelta(days=self.days if day is None else day)
        place = {"at": at, "session": str(scope), "scope": scope, "capture": capture}
        speaker = {"role": role} | ({"name": name} if name else {})
        messages = [Message(body=speaker | {"content": c}, **place) for c in contents]
        with self.write() as draft:
            self.capturer.quick(draft, [draft.put(message) for message in messages])
        return self.view.get(Message, messages[-1].id)

    def tell(self, *contents, **options):
        """Says each on a day of its own, and lets the background work finish."""
        for content in contents:
            self.say(content, **options)
        self.catch_up()

    def catch_up(self):
        """From the start each time, as after a crash that lost the cursor."""
        position = 0
        while position < self.view.version:
            position = self.capturer.step(self.view, position)

    def write(self):
        return self.store.write("user:ada")

    @property
    def view(self):
        return self.store.view("user:ada")

    @property
    def items(self):
        return self.view.read(Item, parent=CURRENT)

    @property
    def possible(self):
        return [item.text for item in self.view.read(Item, parent=POSSIBLE)]

    @property
    def texts(self):
        return [item.text for item in self.items]

    @property
    def tasks(self):
        return {task.title: task.status for task in self.view.read(Task) if task.sure}


@pytest.fixture
def chat(tmp_path):
    database = SQLite(tmp_path / "memory.db", create=True)
    yield Chat(Store(database))
    database.close()
