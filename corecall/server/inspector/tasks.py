"""Tasks with their parts."""

from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from typing import Literal

from fastapi import APIRouter

from corecall import User
from corecall.handles.owner import stream_of
from corecall.memory.records.tasks import Task, TaskPart
from corecall.server.inspector.shapes import Paged, Shape, ShownUser, clipped, page
from corecall.server.reach import reads
from corecall.server.responses import Json

_TASKS, _FIRST_PARTS = 20, 10

router = APIRouter()


class Parts(Paged):
    task: str
    group: Literal["constraints", "plans", "subtasks", "results", "errors"]


@router.post("/tasks")
@reads("scope")
def list_tasks(user: ShownUser, body: Paged) -> Json:
    """Active tasks by due date, then the last to end. Each has its first parts of each kind."""
    tasks = user.tasks()[::-1]
    active = sorted((task for task in tasks if task.status == "active"), key=urgency)
    ended = [task for task in tasks if task.status != "active"]
    return Json(page(active + ended, body.cursor, lambda task: _task(user, task), _TASKS))


@router.post("/parts")
@reads("scope")
def list_parts(user: ShownUser, body: Parts) -> Json:
    return Json(page(parts_of(user, body.task)[body.group], body.cursor, _part))


def urgency(task: Task) -> timedelta:
    """Sorts the soonest first, and those without a date last."""
    left = task.time_left(datetime.min.replace(tzinfo=UTC))
    return timedelta.max if left is None else left


def parts_of(user: User, id: str) -> dict[str, Sequence[TaskPart]]:
    task = user.task(id).state()
    return {
        "constraints": task.constraints,
        "subtasks": task.subtasks,
        "plans": task.plans[::-1],
        "results": task.results[::-1],
        "errors": task.errors[::-1],
    }


def _task(user: User, task: Task) -> Shape:
    parts = parts_of(user, task.id)
    return {
        **{name: getattr(task, name) for name in ("id", "status", "origin", "scope", "due")},
        "text": clipped(task.title),
        "added": stream_of(user).view().revisions(task.id)[0].at,
        "ended": None if task.status == "active" else task.at,
        "complete": sum(getattr(part, "status", "") == "complete" for part in parts["subtasks"]),
        **{group: page(found, 0, _part, _FIRST_PARTS) for group, found in parts.items()},
    }


def _part(part: TaskPart) -> Shape:
    details = {name: getattr(part, name, None) for name in ("status", "revision", "reason")}
    return {"text": clipped(part.text, 20_000), "at": part.at} | details
