"""Who is in the store, and how much each has."""

from fastapi import APIRouter, Request

from corecall import Memory, User
from corecall.handles.owner import stream_of
from corecall.memory.records.base import Message
from corecall.server.callers import NamedUser, caller_of
from corecall.server.inspector.shapes import Filtered, Shape, ShownUser, page
from corecall.server.responses import Json

router = APIRouter()


@router.post("/users")
def list_users(request: Request, body: Filtered) -> Json:
    """A token that is limited to one user lists only that one."""
    memory: Memory = request.app.state.memory
    own = caller_of(request).user
    ids = filter(body.admits, memory.users() if own is None else [own])
    ordered = sorted(ids, key=lambda id: (id != body.match, id.casefold()))
    return Json(page(ordered, body.cursor, lambda id: _row(memory.user(id))))


@router.post("/overview")
def overview(user: ShownUser, present: NamedUser) -> Json:
    view, state = stream_of(user).view(), user.state()
    return Json(
        {
            "version": view.version,
            "latest": present.version,
            "recorded": stream_of(user.as_of(view.version)).clock(view),
            "scopes": view.scope_names(),
            "counts": {
                "state": len(state.preferences) + len(state.corrections) + len(state.tasks),
                "history": view.count(Message),
                "tasks": len(user.tasks()),
            },
        }
    )


def _row(user: User) -> Shape:
    view = stream_of(user).view().everywhere()
    newest = view.read(Message, newest_first=True, limit=1)
    return {
        "id": user.id,
        "messages": view.count(Message),
        "last": newest[0].at if newest else None,
    }
