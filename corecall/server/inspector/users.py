"""Who is in the store, and how much each has."""

from fastapi import APIRouter, Request

from corecall.handles.owner import stream_of
from corecall.memory.records.base import Message
from corecall.memory.view import View
from corecall.server.callers import NamedUser, across_scopes, caller_of, visible_users
from corecall.server.inspector.shapes import Filtered, Shape, ShownUser, page
from corecall.server.reach import reads
from corecall.server.responses import Json

router = APIRouter()


@router.post("/users")
@reads("scope")
def list_users(request: Request, body: Filtered) -> Json:
    """A bound token lists only its own users, or those who have something in its scopes."""
    ids = filter(body.admits, visible_users(request))
    ordered = sorted(ids, key=lambda id: (id != body.match, id.casefold()))
    listed = page(ordered, body.cursor, lambda id: _row(id, across_scopes(request, id)))
    scopes = caller_of(request).scopes
    # A token that cannot see the unscoped has to start in one of its scopes.
    start = None if scopes is None or None in scopes else min(filter(None, scopes))
    return Json(listed | {"scope": start})


@router.post("/overview")
@reads("scope")
def overview(request: Request, user: ShownUser, present: NamedUser) -> Json:
    view, state, caller = stream_of(user).view(), user.state(), caller_of(request)
    scopes = caller.scopes
    return Json(
        {
            "version": view.version,
            "latest": present.version,
            "recorded": stream_of(user.as_of(view.version)).clock(view),
            "scopes": [name for name in view.scope_names() if scopes is None or name in scopes],
            "read_only": caller.read_only,
            "counts": {
                "state": len([*state.facts, *state.preferences, *state.corrections, *state.tasks]),
                "history": view.count(Message),
                "tasks": len(user.tasks()),
            },
        }
    )


def _row(id: str, view: View) -> Shape:
    newest = view.read(Message, newest_first=True, limit=1)
    return {
        "id": id,
        "messages": view.count(Message),
        "last": newest[0].at if newest else None,
    }
