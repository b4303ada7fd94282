"""A user's preferences, corrections and tasks."""

from typing import Literal

from corecall.errors import NotFoundError
from corecall.memory import forgetting, values
from corecall.memory.draft import Draft
from corecall.memory.records import CURRENT, Item, Statement
from corecall.memory.state import State, read_state
from corecall.memory.tasks import TASK_PARTS, Task
from corecall.owner import Owner
from corecall.task import TaskHandle


class CoreState(Owner):
    """The half of `User` that is in every prompt. An item is named by its id, or by its key."""

    _KEYED = "preference"

    def state(self) -> State:
        """What holds now, pinned and captured."""
        return read_state(self._read())

    def prefer(self, key: str, value: str | float | bool) -> str:
        """Pins a preference in place of the one with its key, and returns its id."""
        id = self._key_id(key, self._scope)
        text = values.text(str(value) if isinstance(value, int | float) else value, "value")
        with self._write() as draft:
            known = draft.get(Item, id)
            at = known.at if known else draft.now()  # It keeps its place in the prompt.
            item = Item(id=id, at=at, scope=self._scope, type="preference", key=key, text=text)
            draft.put(item, "changed" if known else "added")
        return id

    def correct(self, text: str) -> str:
        """Pins a correction, and returns its id. The same words twice are one correction."""
        values.text(text, "correction")
        same = ("correction", text, self._scope, "pinned")
        with self._write() as draft:
            for item in draft.read(Item, parent=CURRENT):
                if (item.type, item.text, item.scope, item.origin) == same:
                    return item.id
            return draft.put(
                Item(at=draft.now(), scope=self._scope, type="correction", text=text)
            ).id

    def edit(self, item: str, text: str) -> None:
        """Rewrites a preference, a correction or a task's title, which pins it."""
        values.text(text, "text")
        with self._write() as draft:
            found = self._statement(draft, item)
            draft.put(_pinned(found).changed({_wording(found): text}), "changed")

    def pin(self, item: str) -> None:
        """Vouches for a captured item. It is then in every prompt, and capture cannot change it."""
        with self._write() as draft:
            draft.put(_pinned(self._statement(draft, item)), "pinned")

    def remove(self, item: str) -> None:
        """Takes an item out of core state. It stays in the log.

        This rejects a captured item: it is not captured from that message again, and what it
        superseded holds again.
        """
        with self._write() as draft:
            found = self._statement(draft, item)
            draft.remove(found, "removed" if found.origin == "pinned" else "rejected")
            if found.origin == "captured":
                forgetting.reinstate(draft, [found])
            for model in TASK_PARTS if isinstance(found, Task) else ():
                for part in draft.read(model, parent=found.id):
                    draft.remove(part)

    def add_task(self, title: str) -> TaskHandle:
        """Pins an active task."""
        values.text(title, "title")
        with self._write() as draft:
            task = draft.put(Task(at=draft.now(), scope=self._scope, title=title))
        return TaskHandle(self, task.id)

    def task(self, id: str) -> TaskHandle:
        if not self._read().get(Task, id):
            raise NotFoundError(f"There is no task {id!r}.")
        return TaskHandle(self, id)

    def tasks(self) -> list[Task]:
        """Finished ones too, oldest first."""
        return self._read().read(Task)

    def _statement(self, draft: Draft, item: str) -> Statement:
        for id in self._ids(item):
            if found := draft.get(Statement, id):
                return found
        raise NotFoundError(f"There is no preference, correction or task {item!r}.")


def _pinned(found: Statement) -> Statement:
    current = {"superseded_by": None} if isinstance(found, Item) else {}
    return found.changed({"origin": "pinned", **current})


def _wording(found: Statement) -> Literal["title", "text"]:
    return "title" if isinstance(found, Task) else "text"
