"""Core state with where each item came from, and tasks with their parts."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from itertools import groupby
from typing import Literal, cast

from fastapi import APIRouter

from corecall import User
from corecall.handles.owner import stream_of
from corecall.memory.records.base import ENDED, Item, Message
from corecall.memory.records.tasks import Task, TaskPart
from corecall.memory.view import View
from corecall.server.inspector.shapes import (
    Filtered,
    Paged,
    Shape,
    ShownUser,
    clipped,
    message_shape,
    page,
)
from corecall.server.reach import reads
from corecall.server.responses import Json

_SOURCES = 3

router = APIRouter()

Core = Item | Task


class Listing(Filtered):
    group: Literal["preferences", "corrections", "tasks"]


class Parts(Paged):
    task: str
    group: Literal["constraints", "plans", "subtasks", "results", "errors"]


@router.post("/items")
@reads("scope")
def list_items(user: ShownUser, body: Listing) -> Json:
    """Pinned items first, then the newest."""
    view = stream_of(user).view()
    replaced = defaultdict(list)
    for old in view.read(Item, parent=ENDED):
        replaced[old.superseded_by].append(old)
    held: list[Core] = getattr(user.state(), body.group)
    found = [item for item in reversed(held) if body.admits(f"{_key(item) or ''} {_text(item)}")]
    found.sort(key=lambda item: item.origin != "pinned")
    return Json(page(found, body.cursor, lambda item: _item(view, item, replaced)))


@router.post("/tasks")
@reads("scope")
def list_tasks(user: ShownUser, body: Paged) -> Json:
    """Active tasks first, then the newest. Each has the first page of each kind of part."""
    tasks = sorted(user.tasks(), key=lambda task: (task.status == "active", task.at), reverse=True)
    return Json(page(tasks, body.cursor, lambda task: _task(user, task)))


@router.post("/parts")
@reads("scope")
def list_parts(user: ShownUser, body: Parts) -> Json:
    return Json(page(_parts(user, body.task)[body.group], body.cursor, _part))


def _item(view: View, item: Core, replaced: Mapping[str | None, list[Item]]) -> Shape:
    earlier = [_value(view, old) for old in _earlier(view, item, replaced)]
    fields = {"id": item.id, "key": _key(item), "scope": item.scope, "extractor": item.extractor}
    return _value(view, item) | fields | {"earlier": earlier}


def _value(view: View, item: Core) -> Shape:
    # Revisions, so that a message that was since edited away still explains its item.
    said = (old for id in item.sources[:_SOURCES] for old in view.revisions(id)[-1:])
    [written] = view.events(after=item.version - 1, limit=1)  # An edit leaves `at` as it was.
    return {
        "text": _text(item),
        "origin": item.origin,
        "at": item.at if item.origin == "captured" else written.recorded_at,
        "version": item.version,
        "sources": [message_shape(each) for each in said if isinstance(each, Message)],
        "cited": len(item.sources),
    }


def _earlier(view: View, item: Core, replaced: Mapping[str | None, list[Item]]) -> list[Core]:
    """Its own past wordings and the statements that it superseded, newest first."""
    ids = [item.id]
    for id in ids:
        ids += [old.id for old in replaced.get(id, ()) if old.id not in ids]
    wordings = [
        next(same) for id in ids for _, same in groupby(cast(list[Core], view.revisions(id)), _text)
    ]
    wordings.sort(key=lambda old: -old.version)
    wordings.remove(next(old for old in wordings if old.id == item.id))
    return wordings


def _task(user: User, task: Task) -> Shape:
    parts = _parts(user, task.id)
    return {
        "id": task.id,
        "title": clipped(task.title),
        "status": task.status,
        "origin": task.origin,
        "scope": task.scope,
        "at": task.at,
        "complete": sum(getattr(part, "status", "") == "complete" for part in parts["subtasks"]),
        **{group: page(found, 0, _part) for group, found in parts.items()},
    }


def _parts(user: User, id: str) -> dict[str, Sequence[TaskPart]]:
    task = user.task(id).state()
    return {
        "constraints": task.constraints,
        "subtasks": task.subtasks,
        "plans": task.plans[::-1],
        "results": task.results[::-1],
        "errors": task.errors[::-1],
    }


def _part(part: TaskPart) -> Shape:
    details = {name: getattr(part, name, None) for name in ("status", "revision", "reason")}
    return {"text": clipped(part.text, 20_000), "at": part.at} | details


def _text(item: Core) -> str:
    return item.title if isinstance(item, Task) else item.text


def _key(item: Core) -> str | None:
    return item.key if isinstance(item, Item) else None
