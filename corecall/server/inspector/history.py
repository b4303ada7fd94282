"""Sessions, pages of messages, and search."""

from collections.abc import Iterator
from datetime import datetime
from itertools import islice

from fastapi import APIRouter
from pydantic import Field

from corecall import NotFoundError
from corecall.handles.display import Marker, like_words, readable, session_title
from corecall.handles.owner import stream_of
from corecall.memory.records import values
from corecall.memory.records.base import Message, session_id
from corecall.memory.records.content import Role
from corecall.memory.view import View
from corecall.retrieval.hits import Hit
from corecall.server.inspector.shapes import (
    CLIP,
    PAGE,
    Paged,
    Shape,
    ShownUser,
    message_shape,
    page,
)
from corecall.server.reach import reads
from corecall.server.responses import Json
from corecall.server.schemas import Body, Name, Time

_HITS = 20

router = APIRouter()


class Filters(Body):
    session: Name | None = None
    role: Role | None = None
    since: Time | None = None
    until: Time | None = None


class Place(Body):
    """Unlike an offset, a place stays put while messages arrive or are forgotten."""

    at: Time
    version: int = Field(ge=0, le=2**62)


class Browsing(Filters):
    cursor: Place | None = None
    newest_first: bool = False


class Search(Filters, Paged):
    query: str


class One(Body):
    id: str


@router.post("/sessions")
@reads("scope")
def list_sessions(user: ShownUser, body: Paged) -> Json:
    """The most recently active first."""
    view = stream_of(user).view()
    sessions = user.sessions()[::-1]
    return Json(
        page(sessions, body.cursor, lambda s: vars(s) | {"title": session_title(view, s.name)})
    )


@router.post("/messages")
@reads("scope")
def list_messages(user: ShownUser, body: Browsing) -> Json:
    matching = (m for m in _beyond(stream_of(user).view(), body) if body.role in (None, m.role))
    found = list(islice(matching, PAGE + 1))
    following = _place(found[PAGE - 1]) if len(found) > PAGE else None
    return Json({"rows": [message_shape(m) for m in found[:PAGE]], "next": following})


@router.post("/message")
@reads("scope")
def one_message(user: ShownUser, body: One) -> Json:
    """All of its text, and its place, from which to page either way."""
    if (message := stream_of(user).view().get(Message, body.id)) is None:
        raise NotFoundError("That message is not in this version. It was edited away or forgotten.")
    return Json(message_shape(message) | {"whole": readable(message), "place": _place(message)})


@router.post("/search")
@reads("scope")
def find(user: ShownUser, body: Search) -> Json:
    filters = {name: getattr(body, name) for name in Filters.model_fields}
    hits = user.search(body.query, limit=_HITS + 1, offset=body.cursor, **filters)
    marker = like_words(body.query)
    following = body.cursor + _HITS if len(hits) > _HITS else None
    return Json({"rows": [_hit(hit, marker) for hit in hits[:_HITS]], "next": following})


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


def _hit(hit: Hit, marker: Marker) -> Shape:
    text = hit.text if len(hit.text) <= CLIP else f"… {hit.passage[:CLIP]} …"
    fields = ("id", "kind", "role", "speaker", "session", "at", "score", "signals")
    return {name: getattr(hit, name) for name in fields} | {"pieces": _pieces(text, marker)}


def _pieces(text: str, marker: Marker) -> list[str]:
    """Every second piece is a match. Offsets would not do, as browsers count UTF-16 units."""
    pieces, done = [], 0
    for start, end in marker(text):
        start = max(start, done)
        pieces += [text[done:start], text[start:end]]
        done = end
    return [*pieces, text[done:]]
