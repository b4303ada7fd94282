"""Pages of messages, and search."""

from collections.abc import Iterator
from datetime import datetime

from fastapi import APIRouter
from pydantic import Field

from corecall import NotFoundError
from corecall.handles.owner import stream_of
from corecall.memory.records import values
from corecall.memory.records.base import Message, session_id
from corecall.memory.records.content import Role
from corecall.memory.view import View
from corecall.retrieval.hits import Hit
from corecall.server.inspector.markdown import marked
from corecall.server.inspector.messages import Shaper
from corecall.server.inspector.removals import ending
from corecall.server.inspector.shapes import (
    LONGEST_QUERY,
    PAGE,
    Paged,
    Shape,
    ShownUser,
    clipped,
    last_known,
)
from corecall.server.reach import reads
from corecall.server.responses import Json
from corecall.server.schemas import Body, Name, Time

_HITS = 20
_MOST_READ = 5000  # Messages, for one page.

router = APIRouter()


class Filters(Body):
    session: Name | None = None
    role: Role | None = None
    since: Time | None = None
    until: Time | None = None


class PlaceInSession(Body):
    """Unlike an offset, a place stays put while messages arrive or are forgotten."""

    at: Time
    version: int = Field(ge=0, le=2**62)


class Browsing(Filters):
    cursor: PlaceInSession | None = None
    newest_first: bool = False


class Search(Filters, Paged):
    query: str = Field(max_length=LONGEST_QUERY)
    all_scopes: bool = False


class ReadRequest(Body):
    """`query` and `start` are those of the hit that led to the message."""

    id: str
    query: str = Field("", max_length=LONGEST_QUERY)
    start: int = Field(0, ge=0)
    whole: bool = False
    as_written: bool = False


@router.post("/messages")
@reads("scope")
def list_messages(user: ShownUser, body: Browsing) -> Json:
    """A page may be short, or empty, if the role that it asks for is rare."""
    found: list[Message] = []
    following = None
    for number, message in enumerate(_beyond(stream_of(user).view(), body)):
        if len(found) == PAGE or number == _MOST_READ:
            break
        found += [message] if body.role in (None, message.role) else []
        following = _place(message)
    else:
        following = None
    return Json({"rows": list(map(Shaper(user).shape, found)), "next": following})


@router.post("/message")
@reads("scope")
def one_message(user: ShownUser, body: ReadRequest) -> Json:
    """With its place, from which to page either way. It may have been taken out since."""
    view = stream_of(user).view()
    if not isinstance(message := last_known(view, body.id), Message):
        raise NotFoundError("That message was forgotten, or is not in this version or scope.")
    shaper = Shaper(user, body.query, as_written=body.as_written)
    shape = shaper.shape(message, start=body.start, whole=body.whole)
    return Json(shape | {"place": _place(message), "ended": ending(view, message)})


@router.post("/search")
@reads("scope")
def find(user: ShownUser, body: Search) -> Json:
    filters = {name: getattr(body, name) for name in (*Filters.model_fields, "all_scopes")}
    hits = user.search(body.query, limit=_HITS + 1, offset=body.cursor, **filters)
    view = stream_of(user).filtered(None, body.all_scopes)
    shaper = Shaper(user, body.query, view=view)
    following = body.cursor + _HITS if len(hits) > _HITS else None
    return Json({"rows": [_hit(view, shaper, hit) for hit in hits[:_HITS]], "next": following})


def _beyond(view: View, body: Browsing) -> Iterator[Message]:
    place = (values.moment(body.cursor.at), body.cursor.version) if body.cursor else None
    while messages := view.read(
        Message,
        parent=None if body.session is None else session_id(body.session),
        since=_moment(body.since),
        until=_moment(body.until),
        after=None if body.newest_first else place,
        before=place if body.newest_first else None,
        newest_first=body.newest_first,
        limit=PAGE + 1,
    ):
        yield from messages
        place = (messages[-1].at, messages[-1].version)


def _moment(time: str | None) -> datetime | None:
    return None if time is None else values.moment(time)


def _place(message: Message) -> Shape:
    return {"at": message.at, "version": message.version}


def _hit(view: View, shaper: Shaper, hit: Hit) -> Shape:
    fields = {name: getattr(hit, name) for name in ("kind", "speaker", "at", "score", "signals")}
    fields["passage"] = marked(clipped(hit.passage), shaper.marker)
    if (message := view.get(Message, hit.id)) is None:  # It is a part of a task.
        return fields
    start = max(hit.text.find(hit.passage), 0)
    return fields | shaper.shape(message, start=start) | {"start": start}
