"""Writes what was found into a user's core state. It deletes nothing and alters nothing pinned."""

from functools import cached_property
from typing import Literal

from corecall.capture import completion, revision, rules
from corecall.capture.completion import Outcome
from corecall.capture.own_words import Sentence
from corecall.capture.statements import Finding
from corecall.memory.draft import Draft
from corecall.memory.records.base import CURRENT, Item, Message, Statement
from corecall.memory.records.tasks import Task
from corecall.memory.records.values import derived_id
from corecall.text.spelling import plain


class Ledger:
    """Lives for one draft, and reads the user's items and tasks only if it needs them."""

    def __init__(self, draft: Draft) -> None:
        self._draft = draft

    def enter(self, message: Message, sentence: Sentence, finding: Finding | None) -> None:
        """Harmless to repeat: a sentence is captured once, even if it was rejected since."""
        if finding is None:
            self._close_reported(message, sentence)
        elif finding.kind == "preference" or finding.kind == "correction":
            self._add_item(message, sentence, finding.kind, finding)
        elif finding.kind == "task":
            self._add_task(message, sentence, finding)
        else:
            outcome: Outcome = "done" if finding.kind == "task_done" else "cancelled"
            for task in self._open_tasks(message):
                if _is_named(task.title, finding.ends):
                    self._close(task, message, outcome, finding.extractor)

    @cached_property
    def _items(self) -> dict[str, Item]:
        return {item.id: item for item in self._draft.read(Item, parent=CURRENT)}

    @cached_property
    def _tasks(self) -> dict[str, Task]:
        return {task.id: task for task in self._draft.read(Task, parent=CURRENT)}

    def _add_item(
        self,
        message: Message,
        sentence: Sentence,
        kind: Literal["preference", "correction"],
        finding: Finding,
    ) -> None:
        id = _statement_id(message, sentence)
        if self._is_new(id):
            item = Item(
                id=id,
                type=kind,
                text=sentence.text,
                at=message.at,
                scope=message.scope,
                sources=(message.id,),
                origin="captured",
                extractor=finding.extractor,
            )
            same = next((held for held in self._items.values() if _repeats(held, item)), None)
            self._draft.put(item, "captured")
            if same:
                self._merge(item, into=same)
            else:
                self._items[id] = item
                self._settle(item, message, finding)
        elif finding.ends and id in self._items:
            self._settle(self._items[id], message, finding)

    def _merge(self, item: Item, *, into: Item) -> None:
        """A repeat adds its source and date to the item that is already there."""
        self._draft.remove(item, "merged")
        if into.origin == "captured":
            changes = {
                "at": max(into.at, item.at),
                "sources": tuple(dict.fromkeys((*into.sources, *item.sources))),
                "type": "correction" if item.type == "correction" else into.type,
            }
            self._items[into.id] = self._draft.put(into.changed(changes), "repeated")

    def _settle(self, item: Item, message: Message, finding: Finding) -> None:
        """Retires what the item replaces, or the item itself if it was overtaken before it came."""
        rivals = [
            held
            for held in self._items.values()
            if held.scope == item.scope and held.origin == "captured"
            if message.id not in held.sources
        ]
        overtaken_by = None
        for held in rivals:
            if not self._came_before(held, message):
                if overtaken_by is None and revision.replaces(item.text, held.text):
                    overtaken_by = held
            elif _is_named(held.text, finding.ends) or revision.replaces(held.text, item.text):
                self._supersede(held, by=item)
        if overtaken_by and item.origin == "captured":
            self._supersede(item, by=overtaken_by)

    def _supersede(self, item: Item, *, by: Item) -> None:
        self._draft.put(item.changed({"superseded_by": by.id}), "superseded")
        del self._items[item.id]

    def _add_task(self, message: Message, sentence: Sentence, finding: Finding) -> None:
        id = _statement_id(message, sentence)
        if message.capture != "all" or not self._is_new(id):
            return
        task = Task(
            id=id,
            title=sentence.text,
            at=message.at,
            scope=message.scope,
            sources=(message.id,),
            origin="captured",
            extractor=finding.extractor,
        )
        rivals = [held for held in self._tasks.values() if held.scope == task.scope]
        self._draft.put(task, "captured")
        if any(completion.same_task(held.title, task.title) for held in rivals):
            self._draft.remove(task, "merged")
        else:
            self._tasks[id] = task

    def _close_reported(self, message: Message, sentence: Sentence) -> None:
        for report in completion.reports(sentence) if message.capture == "all" else ():
            tasks = self._open_tasks(message)
            place = completion.closed_by(report, [task.title for task in tasks])
            if place is not None:
                self._close(tasks[place], message, report.outcome, rules.VERSION)

    def _open_tasks(self, message: Message) -> list[Task]:
        """The tasks that this message is entitled to close."""
        return [
            task
            for task in self._tasks.values()
            if message.capture == "all" and task.origin == "captured"
            if task.scope in (None, message.scope) and message.id not in task.sources
            if self._came_before(task, message)
        ]

    def _close(self, task: Task, message: Message, outcome: Outcome, extractor: str) -> None:
        changes = {
            "status": outcome,
            "at": message.at,
            "sources": (*task.sources, message.id),
            "extractor": extractor,
        }
        self._draft.put(task.changed(changes), outcome)
        del self._tasks[task.id]

    def _is_new(self, id: str) -> bool:
        return not self._draft.touches(id) and not self._draft.view.rows([id])

    def _came_before(self, held: Statement, message: Message) -> bool:
        """By when they were said. The log's order breaks a tie, as within one `add`."""
        if held.at != message.at or not message.version:
            return held.at <= message.at
        return all(row.version < message.version for row in self._draft.view.rows(held.sources))


def _statement_id(message: Message, sentence: Sentence) -> str:
    """Made from the sentence's place, not its words, since an id outlives an erasure."""
    return derived_id("statement", message.id, message.text.find(sentence.text), len(sentence.text))


def _is_named(text: str, quote: str) -> bool:
    return bool(quote) and plain(text) == plain(quote)


def _repeats(held: Item, item: Item) -> bool:
    return held.scope == item.scope and revision.repeats(held.text, item.text)
