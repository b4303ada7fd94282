"""The calls on a user's core state: statements, tasks, and what they asked to have forgotten."""

from corecall.capture.recapture import Progress, RecaptureReport, recapture
from corecall.errors import InputError, NotFoundError
from corecall.handles.owner import Owner
from corecall.handles.task import TaskHandle
from corecall.memory.changes import statements, undo, withholding
from corecall.memory.changes.statements import State, read_state
from corecall.memory.changes.withholding import Withheld
from corecall.memory.draft import Draft
from corecall.memory.records import values
from corecall.memory.records.base import POSSIBLE, Item, Statement
from corecall.memory.records.tasks import Constraint, Task, checked_due
from corecall.memory.records.values import When
from corecall.memory.records.withholding import Withholding
from corecall.memory.threads import Threads


class CoreState(Owner):
    """Part of `User`. A statement is named by its id, or a preference by its key."""

    def state(self) -> State:
        """What holds now, pinned and captured."""
        return read_state(self._stream.read())

    def possible(self) -> list[Item | Task]:
        """What capture is unsure of, oldest first. `confirm` accepts one, `remove` rejects it."""
        draft = self._stream.read()
        items, tasks = draft.read(Item, parent=POSSIBLE), draft.read(Task, parent=POSSIBLE)
        return sorted([*items, *tasks], key=lambda statement: statement.at)

    def thread(self, item: str) -> list[Item | Task]:
        """All the statements on this one's subject, oldest first, superseded ones too."""
        draft = self._stream.read()
        found = self._statement(draft, item)
        return [*Threads(draft.read(Item)).around(found)] if isinstance(found, Item) else [found]

    def prefer(self, key: str, value: str | float | bool) -> str:
        """Pins a preference in place of the one with its key, and returns its id."""
        id = self._stream.key_id(key, self._stream.scope)
        text = values.text(str(value) if isinstance(value, int | float) else value, "value")
        with self._stream.write() as draft:
            known = draft.get(Item, id)
            at = known.at if known else draft.now()  # It keeps its place in the prompt.
            item = Item(
                id=id, at=at, scope=self._stream.scope, type="preference", key=key, text=text
            )
            draft.put(item, "changed" if known else "added")
        return id

    def correct(self, text: str) -> str:
        """Pins a correction, and returns its id. The same words twice are one correction."""
        values.text(text, "correction")
        same = ("correction", text, self._stream.scope, "pinned")
        with self._stream.write() as draft:
            item = Item(at=draft.now(), scope=self._stream.scope, type="correction", text=text)
            return statements.add_item(
                draft,
                item,
                same=lambda held: (held.type, held.text, held.scope, held.origin) == same,
            ).id

    def edit(self, item: str, text: str) -> None:
        """Rewrites a preference, a correction, a fact or a task's title, which pins it."""
        values.text(text, "text")
        with self._stream.write() as draft:
            draft.put(statements.edited(self._statement(draft, item), text), "changed")

    def pin(self, item: str) -> None:
        """Vouches for a captured item. It is then in every prompt, and capture cannot change it."""
        with self._stream.write() as draft:
            draft.put(statements.pinned(self._statement(draft, item)), "pinned")

    def unpin(self, item: str) -> None:
        """Hands a captured item back to capture, so that a later statement can replace it."""
        with self._stream.write() as draft:
            found = self._statement(draft, item)
            if not found.extractor:
                raise InputError(f"{item!r} was never captured. To take it out, remove it.")
            if draft.read(Constraint, parent=found.id):
                raise InputError(f"Task {item!r} is pinned by its constraints. Lift them first.")
            if found.origin == "pinned":
                draft.put(found.changed({"origin": "captured"}), "unpinned")

    def confirm(self, item: str) -> None:
        """Makes a possible statement sure, without pinning it."""
        with self._stream.write() as draft:
            if not (found := self._statement(draft, item)).sure:
                draft.put(found.changed({"sure": True, "confidence": 1.0}), "confirmed")

    def remove(self, item: str) -> None:
        """Takes an item out of core state. It stays in the log.

        This rejects a captured item, sure or possible: it is not captured from that message
        again, and what it superseded holds again.
        """
        with self._stream.write() as draft:
            found = self._statement(draft, item)
            statements.remove(draft, found, "removed" if found.origin == "pinned" else "rejected")

    def recapture(
        self, *, dry_run: bool = False, progress: Progress | None = None
    ) -> RecaptureReport:
        """Reads the history again with today's reader, and reports how core state changed.

        What was pinned, edited, rejected or forgotten stays as it is. `progress` is called with
        a stage, the amount done and the total.
        """
        self._stream.check_writable(alone=True)
        view = self._stream.filtered(None, all_scopes=self._stream.scope is None)
        return recapture(self._stream.engine.capturer, view, dry_run=dry_run, progress=progress)

    def add_task(self, title: str, *, due: When | None = None) -> TaskHandle:
        """Pins an active task. `due` is a date, or a time."""
        values.text(title, "title")
        with self._stream.write() as draft:
            task = Task(at=draft.now(), scope=self._stream.scope, title=title, due=checked_due(due))
            statements.add_task(draft, task)
        return TaskHandle(self._stream, task.id)

    def task(self, id: str) -> TaskHandle:
        """The handle on a task, pinned or captured."""
        if not self._stream.read().get(Task, id):
            raise NotFoundError(f"There is no task {id!r}.")
        return TaskHandle(self._stream, id)

    def tasks(self) -> list[Task]:
        """Finished ones too, oldest first."""
        return [task for task in self._stream.read().read(Task) if task.sure]

    def withheld(self) -> list[Withheld]:
        """What the user has asked in conversation to have forgotten, oldest first.

        Give one's id to `restore` to put it back, or to `forget` to erase it.
        """
        return withholding.withheld(self._stream.view())

    def restore(self, id: str) -> None:
        """Puts back what was withheld, or what a model's `forget` took out."""
        self._stream.check_writable(alone=True)
        with self._stream.write() as draft:
            ever = draft.view.revisions(values.name(id, "id"))
            if not (ever and isinstance(ever[-1], Withholding)):
                undo.restore(draft, id)
            elif draft.get(Withholding, id):  # Otherwise this is a retry.
                withholding.restore(draft, ever[-1])

    def _statement(self, draft: Draft, item: str) -> Item | Task:
        for id in self._stream.ids(item):
            if isinstance(found := draft.get(Statement, id), Item | Task):
                return found
        raise NotFoundError(f"There is no preference, correction, fact or task {item!r}.")
