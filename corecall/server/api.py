"""The JSON API: one route for each call on a user.

Ids and keys go in the query or the body, never the path, where clients rewrite "/" and "..".
"""

from typing import Annotated

from fastapi import APIRouter, Query

from corecall import Context
from corecall.handles.owner import stream_of
from corecall.handles.user import SessionInfo
from corecall.memory.changes.statements import State, read_state
from corecall.memory.records.content import Role
from corecall.memory.records.tasks import Task
from corecall.retrieval.hits import Hit
from corecall.server import schemas
from corecall.server.callers import NamedUser, WholeMemory
from corecall.server.responses import Json
from corecall.server.schemas import Erased, Id, Ids, Time

router = APIRouter(prefix="/api", tags=["memory"])

Item = Annotated[str, Query(description="The item's id, or a preference's key.")]


@router.post("/messages", response_model=Ids)
def add(user: NamedUser, body: schemas.NewMessages) -> Json:
    """Store messages, all or none."""
    return Json({"ids": user.add(**dict(body))})


@router.put("/messages", response_model=Ids)
def sync(user: NamedUser, body: schemas.History) -> Json:
    """Make a session agree with a history that is sent again. Returns the ids of what was new."""
    return Json({"ids": user.sync(**dict(body))})


@router.get("/messages", response_model=list[schemas.StoredMessage])
def history(
    user: NamedUser,
    session: str | None = None,
    role: Role | None = None,
    since: Time | None = None,
    until: Time | None = None,
    limit: Annotated[int, Query(ge=1, le=1000)] = 100,
    offset: Annotated[int, Query(ge=0, le=2**31)] = 0,
    newest_first: bool = False,
) -> Json:
    """A page of the stored messages, oldest first."""
    page = user.history(
        session=session,
        role=role,
        since=since,
        until=until,
        limit=limit,
        offset=offset,
        newest_first=newest_first,
    )
    return Json(page)


@router.get("/sessions", response_model=list[SessionInfo])
def sessions(user: NamedUser) -> Json:
    """The sessions that have messages, the most recently active last."""
    return Json(user.sessions())


@router.post("/context", response_model=Context)
def context(user: NamedUser, body: schemas.ContextRequest) -> Json:
    """A prompt within the budget, and its receipt. Nothing is stored."""
    return Json(user.context(**dict(body)))


@router.post("/search", response_model=list[Hit])
def search(user: NamedUser, body: schemas.SearchRequest) -> Json:
    """Hits, best first."""
    return Json(user.search(**dict(body)))


@router.get("/state", response_model=State)
def state(user: NamedUser) -> Json:
    """The preferences, corrections and active tasks that hold now."""
    return Json(user.state())


@router.post("/preferences", response_model=Id)
def prefer(user: NamedUser, body: schemas.Preference) -> Json:
    """Pin a preference, in place of the one with its key."""
    return Json({"id": user.prefer(body.key, body.value)})


@router.post("/corrections", response_model=Id)
def correct(user: NamedUser, body: schemas.Wording) -> Json:
    """Pin a correction."""
    return Json({"id": user.correct(body.text)})


@router.get("/tasks", response_model=list[Task])
def tasks(user: NamedUser) -> Json:
    """Every task, finished ones too."""
    return Json(user.tasks())


@router.post("/tasks", response_model=Id)
def add_task(user: NamedUser, body: schemas.NewTask) -> Json:
    """Pin a task. The same title again, while that task is active, is the same task."""
    with stream_of(
        user
    ).write() as draft:  # One transaction, so that two racing retries add one task.
        wanted = (body.title, stream_of(user).scope, "pinned")
        same = (t for t in read_state(draft).tasks if (t.title, t.scope, t.origin) == wanted)
        task = next(same, None) or draft.put(
            Task(at=draft.now(), scope=stream_of(user).scope, title=body.title)
        )
    return Json({"id": task.id})


@router.patch("/tasks", status_code=204)
def update_task(user: NamedUser, id: str, body: schemas.TaskChange) -> None:
    """Rename, finish, cancel or reopen a task."""
    user.task(id).update(title=body.title, status=body.status)


@router.patch("/items", status_code=204)
def edit(user: NamedUser, id: Item, body: schemas.Wording) -> None:
    """Rewrite a preference, a correction or a task's title, which pins it."""
    user.edit(id, body.text)


@router.post("/items/pin", status_code=204)
def pin(user: NamedUser, id: Item) -> None:
    """Pin a captured item."""
    user.pin(id)


@router.delete("/items", status_code=204)
def remove(user: NamedUser, id: Item) -> None:
    """Take an item out of core state. It stays in the log."""
    user.remove(id)


@router.post("/forget", response_model=Erased)
def forget(user: NamedUser, body: Ids) -> Json:
    """Erase messages, items or tasks, and all that came from them."""
    return Json({"cleared": user.forget(*body.ids)})


@router.delete("/sessions", response_model=Erased)
def forget_session(user: NamedUser, session: str) -> Json:
    """Erase a session, and all that came from it."""
    return Json({"cleared": user.session(session).forget()})


@router.delete("/users", response_model=Erased)
def erase(user: NamedUser) -> Json:
    """Erase the user for good, in every scope."""
    return Json({"cleared": user.erase()})


@router.get("/users", response_model=list[str])
def users(memory: WholeMemory) -> Json:
    """Every user's id. A token that is limited to one user is refused."""
    return Json(memory.users())
