"""What holds for a user now: preferences, corrections and active tasks."""

from dataclasses import dataclass

from corecall.memory.draft import Draft
from corecall.memory.records.base import CURRENT, Item
from corecall.memory.records.tasks import Task


@dataclass(frozen=True)
class State:
    """Each list is oldest first. `version` is the one to give to `batch`."""

    version: int
    preferences: list[Item]
    corrections: list[Item]
    tasks: list[Task]


def read_state(draft: Draft) -> State:
    """A preference in a scope hides the unscoped one with the same key."""
    items = draft.read(Item, parent=CURRENT)
    scoped = {item.key for item in items if item.key and item.scope}
    items = [item for item in items if item.scope or item.key not in scoped]
    return State(
        version=draft.view.version,
        preferences=[item for item in items if item.type == "preference"],
        corrections=[item for item in items if item.type == "correction"],
        tasks=draft.read(Task, parent=CURRENT),
    )
