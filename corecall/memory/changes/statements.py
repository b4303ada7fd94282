"""The rules of core state: what holds for a user now, and each way in which that can change."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import TypeVar

from corecall.memory.draft import Draft
from corecall.memory.records.base import CURRENT, ENDED, Item, Record, Statement
from corecall.memory.records.tasks import TASK_PARTS, Task, TaskStatus

S = TypeVar("S", bound=Statement)

MAX_SOURCES = 16
MAX_FOLLOWERS = 4


@dataclass(frozen=True)
class State:
    """The sure statements, each list oldest first. `version` is the one to give to `batch`."""

    version: int
    preferences: list[Item]
    corrections: list[Item]
    tasks: list[Task]
    facts: list[Item] = field(default_factory=list)


def read_state(draft: Draft) -> State:
    items, tasks = draft.read(Item, parent=CURRENT), draft.read(Task, parent=CURRENT)
    return state_of(draft.view.version, [*items, *tasks])


def state_of(version: int, sure: Sequence[Item | Task]) -> State:
    """A preference in a scope hides the unscoped one with the same key."""
    items = [each for each in sure if isinstance(each, Item)]
    scoped = {item.key for item in items if item.key and item.scope}
    items = [item for item in items if item.scope or item.key not in scoped]
    return State(
        version=version,
        preferences=[item for item in items if item.type == "preference"],
        corrections=[item for item in items if item.type == "correction"],
        tasks=[each for each in sure if isinstance(each, Task)],
        facts=[item for item in items if item.type == "fact"],
    )


def add_item(draft: Draft, item: Item, *, same: Callable[[Item], bool] | None = None) -> Item:
    """Returns the item that holds already and is the `same`, or else adds this one."""
    return _add(draft, item, same)


def add_task(draft: Draft, task: Task, *, same: Callable[[Task], bool] | None = None) -> Task:
    """Returns the active task that is the `same`, or else adds this one."""
    return _add(draft, task, same)


def repeat(draft: Draft, held: S, again: S) -> S:
    """`again` says what `held` does, so `held` takes its date and source. Returns the result.

    A statement keeps its first source and its latest few, so a repeat costs the same however many
    came before it. The repeat itself stays in the log, so that it is not captured twice.
    """
    draft.put(again.changed({"merged_into": held.id}), "captured")
    draft.remove(again, "merged")
    if held.origin == "pinned":
        return held
    sources = tuple(dict.fromkeys((*held.sources, *again.sources)))
    changes: dict[str, object] = {
        "at": max(held.at, again.at),
        "sources": sources[:1] + sources[1:][1 - MAX_SOURCES :],
        "sure": held.sure or again.sure,
    }
    if isinstance(again, Item) and again.type == "correction":
        changes["type"] = again.type
    if isinstance(again, Task) and again.due:
        changes["due"] = again.due
    return draft.put(held.changed(changes), "repeated")


def supersede(draft: Draft, item: Item, *, by: Item) -> Item:
    """`by` gives the item's subject a new value, so the item no longer holds."""
    return draft.put(item.changed({"superseded_by": by.id}), "superseded")


def link(draft: Draft, item: Item, *, later: Item) -> Item:
    """The two may be on one subject. Both hold, and no prompt shows the item without `later`."""
    if later.id in (item.id, *item.followed_by):
        return item
    followers = (*item.followed_by, later.id)[-MAX_FOLLOWERS:]
    return draft.put(item.changed({"followed_by": followers}), "linked")


def pinned(statement: S) -> S:
    """The statement once the application has vouched for it."""
    current = {"superseded_by": None} if isinstance(statement, Item) else {}
    return statement.changed({"origin": "pinned", "sure": True, **current})


def edited(statement: S, text: str) -> S:
    """The statement in the application's words, which pins it."""
    wording = "title" if isinstance(statement, Task) else "text"
    first = (statement.unedited or getattr(statement, wording)) if statement.extractor else None
    changes = {wording: text, "unedited": None if first == text else first, "before": None}
    return pinned(statement).changed(changes)


def with_status(draft: Draft, task: Task, status: TaskStatus) -> Task:
    """A task that ends is dated now. One that is reopened gets back the date that it had."""
    if status != "active":
        return task.changed({"status": status, "at": draft.now()})
    past = (each for each in (*draft.view.revisions(task.id), task) if isinstance(each, Task))
    dates = [each.at for each in past if each.status == "active"]
    return task.changed({"status": status, "at": dates[-1] if dates else task.at})


def remove(draft: Draft, statement: Statement, verb: str) -> None:
    """Takes it out, with a task's parts. What a captured item superseded holds again."""
    draft.remove(statement, verb)
    if statement.origin == "captured":
        reinstate(draft, [statement])
    for model in TASK_PARTS if isinstance(statement, Task) else ():
        for part in draft.read(model, parent=statement.id):
            draft.remove(part, "removed" if verb == "rejected" else verb)


def reinstate(draft: Draft, removed: Sequence[Record]) -> None:
    """What these items superseded holds again, unless they had been superseded in turn."""
    heirs = {item.id: item.superseded_by for item in removed if isinstance(item, Item)}
    for item in draft.read(Item, parent=ENDED) if heirs else ():
        heir = item.superseded_by
        for _ in heirs:
            heir = heirs.get(heir or "", heir)
        if heir != item.superseded_by:
            draft.put(item.changed({"superseded_by": heir}), "changed" if heir else "reinstated")


def _add(draft: Draft, new: S, same: Callable[[S], bool] | None) -> S:
    if same and (held := next(filter(same, draft.read(type(new), parent=CURRENT)), None)):
        return held
    return draft.put(new, "added" if new.origin == "pinned" else "captured")
