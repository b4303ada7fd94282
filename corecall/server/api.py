"""The JSON API: one route for each call on a user.

Ids and keys go in the query or the body, never the path, where clients rewrite "/" and "..".
"""

from collections.abc import Iterator
from contextlib import AbstractContextManager, nullcontext
from tempfile import SpooledTemporaryFile
from typing import IO, Annotated, Any, TextIO, cast

from fastapi import APIRouter, Query, Request
from fastapi.responses import StreamingResponse

from corecall import Context, InputError, NotFoundError, User
from corecall.handles.owner import stream_of
from corecall.handles.user import SessionInfo
from corecall.memory import labels
from corecall.memory.changes.statements import State
from corecall.memory.changes.statements import add_task as add_new_task
from corecall.memory.records.content import Role
from corecall.memory.records.tasks import Task, checked_due
from corecall.memory.store import APPLICATION
from corecall.retrieval.hits import Hit
from corecall.server import schemas, statements, world
from corecall.server.callers import NamedUser, WholeMemory
from corecall.server.events import json_object
from corecall.server.reach import reads, writes
from corecall.server.responses import Json, about
from corecall.server.schemas import Erased, Forgetting, Id, Ids, Losses, Time
from corecall.server.statements import ItemId
from corecall.transfer.exporting import ExportFormat, export_user

_EXPORT_IN_MEMORY = 16 * 1024 * 1024
_EXPORT_CHUNK = 64 * 1024

router = APIRouter(prefix="/api", tags=["memory"])
router.include_router(world.router)
router.include_router(statements.router)

DryRun = Annotated[bool, Query(description="List all that would go, and erase nothing.")]
Unchanged = Annotated[
    int | None, Query(ge=0, description="A version. 409 if the record has changed since then.")
]


@router.post("/messages", response_model=Ids)
@writes("scope")
def add(user: NamedUser, body: schemas.NewMessages) -> Json:
    """Store messages, all or none."""
    return Json({"ids": user.add(**dict(body))})


@router.put("/messages", response_model=Ids)
@writes("scope")
def sync(user: NamedUser, body: schemas.History) -> Json:
    """Make a session agree with a history that is sent again. Returns the ids of what was new."""
    return Json({"ids": user.sync(**dict(body))})


@router.get("/messages", response_model=list[schemas.StoredMessage])
@reads("scope")
def history(
    user: NamedUser,
    session: str | None = None,
    role: Role | None = None,
    since: Time | None = None,
    until: Time | None = None,
    limit: Annotated[int, Query(ge=1, le=1000)] = 100,
    offset: Annotated[int, Query(ge=0, le=2**31)] = 0,
    newest_first: bool = False,
    metadata: Annotated[str | None, Query(description="A JSON object of values to match.")] = None,
    all_scopes: bool = False,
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
        metadata=None if metadata is None else _filter(metadata),
        all_scopes=all_scopes,
    )
    return Json(page)


@router.get("/sessions", response_model=list[SessionInfo])
@reads("scope")
def sessions(user: NamedUser) -> Json:
    """The sessions that have messages, the most recently active last."""
    return Json(user.sessions())


@router.post("/context", response_model=Context)
@reads("scope")
def context(request: Request, user: NamedUser, body: schemas.ContextRequest) -> Json:
    """A prompt within the budget, and its receipt. Nothing is stored."""
    in_reach = stream_of(user).filtered(None, all_scopes=True)
    if body.explain and not in_reach.revisions(body.explain):  # Or it would say that it exists.
        raise NotFoundError(f"There is no message {body.explain!r}.")
    built = user.context(**dict(body))
    metrics = request.app.state.metrics
    metrics.count_prompt(user, built.receipt, question_is_stored=body.query is None)
    return Json(built)


@router.post("/search", response_model=list[Hit])
@reads("scope")
def search(user: NamedUser, body: schemas.SearchRequest) -> Json:
    """Hits, best first."""
    return Json(user.search(**dict(body)))


@router.get("/state", response_model=State)
@reads("scope")
def state(user: NamedUser) -> Json:
    """The preferences, corrections, facts and active tasks that hold now."""
    return Json(user.state())


@router.post("/preferences", response_model=Id)
@writes("scope")
def prefer(user: NamedUser, body: schemas.Preference) -> Json:
    """Pin a preference, in place of the one with its key."""
    return Json({"id": user.prefer(body.key, body.value)})


@router.post("/corrections", response_model=Id)
@writes("scope")
def correct(user: NamedUser, body: schemas.Wording) -> Json:
    """Pin a correction."""
    return Json({"id": user.correct(body.text)})


@router.get("/tasks", response_model=list[Task])
@reads("scope")
def tasks(user: NamedUser) -> Json:
    """Every task, finished ones too."""
    return Json(user.tasks())


@router.post("/tasks", response_model=Id)
@writes("scope")
def add_task(user: NamedUser, body: schemas.NewTask) -> Json:
    """Pin a task. The same title again, while that task is active, is the same task."""
    stream, wanted = stream_of(user), (body.title, stream_of(user).scope, "pinned")
    with stream.write() as draft:  # One transaction, so that two racing retries add one task.
        new = Task(at=draft.now(), scope=stream.scope, title=body.title, due=checked_due(body.due))
        task = add_new_task(draft, new, same=lambda t: (t.title, t.scope, t.origin) == wanted)
    return Json({"id": task.id})


@router.patch("/tasks", status_code=204)
@writes("scope")
def update_task(
    user: NamedUser, id: str, body: schemas.TaskChange, unchanged_since: Unchanged = None
) -> None:
    """Rename, redate, finish, cancel or reopen a task."""
    with _unless_changed(user, unchanged_since) as writer:
        writer.task(id).update(title=body.title, status=body.status, due=body.due)


@router.patch("/items", status_code=204)
@writes("scope")
def edit(
    user: NamedUser, id: ItemId, body: schemas.Wording, unchanged_since: Unchanged = None
) -> None:
    """Rewrite a preference, a correction or a task's title, which pins it."""
    with _unless_changed(user, unchanged_since) as writer:
        writer.edit(id, body.text)


@router.post("/items/pin", status_code=204)
@writes("scope")
def pin(user: NamedUser, id: ItemId) -> None:
    """Pin a captured item."""
    user.pin(id)


@router.delete("/items", status_code=204)
@writes("scope")
def remove(user: NamedUser, id: ItemId) -> None:
    """Take an item out of core state. It stays in the log."""
    user.remove(id)


@router.post("/forget", response_model=Erased | Losses)
@writes("scope")
def forget(user: NamedUser, body: Forgetting, dry_run: DryRun = False) -> Json:
    """Erase messages, items or tasks, and all that came from them."""
    if dry_run or body.dry_run:
        return Json({"losses": user.forget(*body.ids, dry_run=True)})
    return Json({"cleared": user.forget(*body.ids)})


@router.delete("/sessions", response_model=Erased | Losses)
@writes("scope")
def forget_session(user: NamedUser, session: str, dry_run: DryRun = False) -> Json:
    """Erase a session, and all that came from it."""
    if dry_run:
        return Json({"losses": user.session(session).forget(dry_run=True)})
    return Json({"cleared": user.session(session).forget()})


@router.delete("/users", response_model=Erased)
@writes("user")
def erase(user: NamedUser) -> Json:
    """Erase the user for good, in every scope."""
    return Json({"cleared": user.erase()})


@router.get("/export", response_class=StreamingResponse)
@reads("user")
def export(user: NamedUser, format: ExportFormat = "jsonl") -> StreamingResponse:
    """All of the user's data in every scope: as JSON Lines, which can be imported, or Markdown."""
    if stream_of(user).scope is not None:  # The caller may believe that only this scope is in it.
        raise InputError("An export covers every scope. To get that, give no scope.")
    # Written in full first, so that a failure is an error and never a file that is cut short.
    file = SpooledTemporaryFile(_EXPORT_IN_MEMORY, "w+", encoding="utf-8", newline="\n")  # noqa: SIM115
    try:
        export_user(user, cast(TextIO, file), format=format)
    except BaseException:
        file.close()
        raise
    kind = "application/jsonl" if format == "jsonl" else "text/markdown"
    headers = {"Content-Disposition": "attachment", "X-Content-Type-Options": "nosniff"}
    return StreamingResponse(_chunks(file), media_type=kind, headers=headers)


@router.get("/users", response_model=list[str])
@reads("store")
def users(memory: WholeMemory) -> Json:
    """Every user's id. A token that is limited to some users or scopes is refused."""
    return Json(memory.users())


def _unless_changed(user: User, version: int | None) -> AbstractContextManager[User]:
    return nullcontext(user) if version is None else user.batch(version, agent=APPLICATION)


def _filter(text: str) -> dict[str, Any]:
    with about("metadata"):
        if (wanted := json_object(text.encode())) is None:
            raise InputError('It must be a JSON object, such as {"ticket": 8}.')
        labels.wanted(wanted)
    return wanted


def _chunks(file: IO[str]) -> Iterator[str]:
    with file:
        file.seek(0)
        while chunk := file.read(_EXPORT_CHUNK):
            yield chunk
