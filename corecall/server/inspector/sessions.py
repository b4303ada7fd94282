"""The list of conversations, which can be filtered by title."""

from collections.abc import Iterator

from fastapi import APIRouter

from corecall.handles.display import opening_of, session_opening
from corecall.handles.owner import stream_of
from corecall.memory import labels
from corecall.memory.records.base import Message, session_id
from corecall.memory.view import Group, View
from corecall.server.inspector.shapes import PAGE, Filtered, Shape, ShownUser, clipped, page
from corecall.server.reach import reads
from corecall.server.responses import Json
from corecall.server.schemas import Body, Name

_TITLES = 5

router = APIRouter()


class Named(Body):
    session: Name


class Listing(Filtered):
    """With `titles`, the filter reads titles alone, and a page is a few to put above a search."""

    titles: bool = False


@router.post("/sessions")
@reads("scope")
def list_sessions(user: ShownUser, body: Listing) -> Json:
    """The most recently active first. The filter reads names, and titles or else opening words."""
    view = stream_of(user).view()
    groups = view.groups(Message)[::-1]
    if body.match.strip():
        wordings = _wordings(view, groups, body.titles)
        matching = {parent for parent, wording in wordings if body.admits(wording)}
        groups = [group for group in groups if group.parent in matching]

    def row(group: Group) -> Shape:
        return _session(view, _name(view, group)) | {"messages": group.size, "last": group.last}

    return Json(page(groups, body.cursor, row, _TITLES if body.titles else PAGE))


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


def _wordings(view: View, groups: list[Group], titles: bool) -> Iterator[tuple[str, str]]:
    """Each session's id, and what the filter reads of it. Most need only their first message.

    A title is metadata, so a session that has no metadata has no title to look further for.
    """
    labelled = labels.sessions(view)
    for first in view.each([g.sample for g in groups if g.parent in labelled or not titles]):
        assert isinstance(first, Message)
        title, words = opening_of([first])
        if not title and (first.parent in labelled or not words):
            title, words = session_opening(view, first.session)
        yield first.parent, title if titles else f"{first.session} {title or words}"


def _session(view: View, name: str) -> Shape:
    title, words = session_opening(view, name)
    return {"name": name, "title": title, "opening": clipped(words, 100)}
