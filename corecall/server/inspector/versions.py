"""The log in words, and what has changed since a version."""

from dataclasses import replace

from fastapi import APIRouter
from pydantic import Field

from corecall.handles.owner import stream_of
from corecall.memory.records.base import CURRENT, Item, Message, Record
from corecall.memory.records.events import Event
from corecall.memory.records.tasks import TASK_PARTS, Task
from corecall.memory.view import View
from corecall.server.callers import NamedUser
from corecall.server.inspector.shapes import PAGE, Paged, Shape, ShownUser, noun, page, wording
from corecall.server.reach import reads
from corecall.server.responses import Json
from corecall.server.schemas import Body

router = APIRouter()


class Log(Body):
    """`cursor` is the highest version wanted."""

    cursor: int = Field(ge=0)


@router.post("/log")
@reads("user")
def list_events(user: NamedUser, body: Log) -> Json:
    """Newest first, and in every scope, since versions count across them."""
    view = stream_of(user).view().everywhere()
    last = min(body.cursor, view.version)
    after = max(0, last - PAGE)
    events = [_event(view, event) for event in view.events(after=after, limit=last - after)]
    return Json({"rows": events[::-1], "next": after or None})


@router.post("/changes")
@reads("scope")
def list_changes(user: ShownUser, present: NamedUser, body: Paged) -> Json:
    """Messages are only counted. `User.diff` would read each, and there may be years of them."""
    then, now = stream_of(user).view(), stream_of(present).view()
    old, new = _core(then), _core(now)
    changes = [_change(old.get(id), new.get(id)) for id in old | new]
    changes = [change for change in changes if change["before"] != change["after"]]
    messages = now.count(Message) - then.count(Message)
    return Json(page(changes, body.cursor, dict) | {"messages": messages})


def _event(view: View, event: Event) -> Shape:
    kind, _, verb = event.kind.partition(".")
    before = replace(view, version=event.version - 1).get(Record, event.subject or "")
    record = event.payload or before
    return (_change(before, event.payload) if record else {"noun": kind, "erased": True}) | {
        "id": event.subject if isinstance(record, Message | Item | Task) else None,
        "version": event.version,
        "verb": verb,
        "actor": event.actor,
        "recorded": event.recorded_at,
    }


def _core(view: View) -> dict[str, Record]:
    records: list[Record] = [*view.read(Item, parent=CURRENT), *view.read(Task)]
    records += [part for model in TASK_PARTS for part in view.read(model)]
    return {record.id: record for record in records}


def _change(before: Record | None, after: Record | None) -> Shape:
    record = after or before
    assert record
    origins = [getattr(each, "origin", None) for each in (before, after)]
    pinned = " (pinned)" if origins == ["captured", "pinned"] else ""
    return {
        "noun": noun(record),
        "scope": record.scope,
        "before": before and wording(before),
        "after": after and wording(after) + pinned,
    }
