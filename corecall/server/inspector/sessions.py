"""The list of conversations, which can be filtered by title."""

from fastapi import APIRouter

from corecall.handles.display import session_opening
from corecall.handles.owner import stream_of
from corecall.memory.records.base import Message, session_id
from corecall.memory.view import Group, View
from corecall.server.inspector.shapes import Filtered, Shape, ShownUser, clipped, page
from corecall.server.reach import reads
from corecall.server.responses import Json
from corecall.server.schemas import Body, Name

router = APIRouter()


class Named(Body):
    session: Name


@router.post("/sessions")
@reads("scope")
def list_sessions(user: ShownUser, body: Filtered) -> Json:
    """The most recently active first. The filter reads names, and titles or else opening words."""
    view = stream_of(user).view()
    groups = view.groups(Message)[::-1]
    if body.match.strip():
        groups = [group for group in groups if body.admits(_wording(view, _name(view, group)))]

    def row(group: Group) -> Shape:
        return _session(view, _name(view, group)) | {"messages": group.size, "last": group.last}

    return Json(page(groups, body.cursor, row))


@router.post("/session")
@reads("scope")
def one_session(user: ShownUser, body: Named) -> Json:
    view = stream_of(user).view()
    parent = session_id(body.session)
    scope = next((m.scope for m in view.read(Message, parent=parent, limit=1)), None)
    size = view.count(Message, parent=parent)
    return Json(_session(view, body.session) | {"messages": size, "scope": scope})


def _name(view: View, group: Group) -> str:
    """Empty if the session was forgotten a moment ago."""
    sample = view.fetch([group.sample]).get(group.sample)
    return sample.session if isinstance(sample, Message) else ""


def _wording(view: View, name: str) -> str:
    title, words = session_opening(view, name)
    return f"{name} {title or words}"


def _session(view: View, name: str) -> Shape:
    title, words = session_opening(view, name)
    return {"name": name, "title": title, "opening": clipped(words, 100)}
