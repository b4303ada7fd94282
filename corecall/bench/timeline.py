"""All that a user said and pinned, in order of time, and a way to do it again elsewhere."""

from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime
from typing import NamedTuple

from corecall import User
from corecall.errors import NotFoundError
from corecall.memory.records.base import Item, Message
from corecall.memory.records.events import Event
from corecall.memory.records.tasks import Constraint, Task

_PAGE = 256


class Pin(NamedTuple):
    """A change to pinned state. A record's own `at` would not do, as an edit keeps it."""

    at: datetime
    version: int
    record: Item | Task | Constraint
    removed: bool


Moment = Message | Pin


def timeline(user: User) -> list[Moment]:
    """Every scope's. Messages are those that stand now, and pins have the wording they had then."""
    messages: dict[str, Message] = {}
    pinned: dict[str, Item | Task | Constraint] = {}
    pins: list[Pin] = []
    for event in _events(user):
        record, id = event.payload, event.subject or ""
        at = max(event.recorded_at, pins[-1].at) if pins else event.recorded_at
        if isinstance(record, Message):
            messages[id] = record
        elif isinstance(record, Constraint) or (
            isinstance(record, Item | Task) and record.origin == "pinned"
        ):
            pinned[id] = record
            pins.append(Pin(at, event.version, record, removed=False))
        elif id in pinned:
            pins.append(Pin(at, event.version, pinned.pop(id), removed=True))
        else:
            messages.pop(id, None)
    return sorted([*messages.values(), *pins], key=lambda moment: (moment.at, moment.version))


class Pinner:
    """Makes each change to another user, whose records have ids of their own."""

    def __init__(self, user: User) -> None:
        self._user = user
        self._ids: dict[str, str] = {}

    def apply(self, pin: Pin) -> None:
        record = pin.record
        user = self._user.in_scope(record.scope)
        # Removing a task takes its constraints along, and two equal corrections are one.
        with suppress(NotFoundError):
            if isinstance(record, Constraint):
                task = user.task(self._ids.get(record.task, record.task))
                (task.lift if pin.removed else task.constrain)(record.text)
            elif pin.removed:
                user.remove(self._ids.pop(record.id, record.id))
            elif isinstance(record, Task):
                if record.id not in self._ids:
                    self._ids[record.id] = user.add_task(record.title).id
                user.task(self._ids[record.id]).update(title=record.title, status=record.status)
            elif record.id in self._ids:
                user.edit(self._ids[record.id], record.text)
            elif record.key:
                self._ids[record.id] = user.prefer(record.key, record.text)
            else:  # A captured preference has no key, and costs what a correction does.
                self._ids[record.id] = user.correct(record.text)


def _events(user: User) -> Iterator[Event]:
    for after in range(0, user.version, _PAGE):
        yield from user.log(after=after, limit=_PAGE)
