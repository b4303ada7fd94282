"""What is out of prompts but still stored, and what forgetting something would erase."""

from collections import Counter
from typing import Annotated, Literal

from fastapi import APIRouter
from pydantic import BeforeValidator, Field

from corecall.handles.erasing import Loss
from corecall.handles.owner import stream_of
from corecall.memory.changes.withholding import Withheld
from corecall.memory.records.base import Item, Message, Record, Statement
from corecall.memory.records.tasks import Task
from corecall.memory.reducer import Row
from corecall.memory.view import View
from corecall.server.callers import NamedUser
from corecall.server.inspector.messages import Shaper
from corecall.server.inspector.shapes import Paged, Shape, ShownUser, clipped, noun, page, wording
from corecall.server.reach import reads
from corecall.server.responses import Json
from corecall.server.schemas import Name, few_enough

_KINDS = {"statements": (Item.kind, Task.kind), "messages": (Message.kind,)}
_EXCHANGES, _OF_AN_EXCHANGE = 10, 8

router = APIRouter()


class Removed(Paged):
    group: Literal["statements", "messages"]


class ForgetRequest(Paged):
    """A record, or else a whole session. `sources` are messages to be forgotten with it."""

    id: Name | None = None
    session: Name | None = None
    sources: Annotated[list[Name], BeforeValidator(few_enough)] = Field(default_factory=list)


@router.post("/removed")
@reads("scope")
def list_removed(user: ShownUser, body: Removed) -> Json:
    """The last to be taken out comes first."""
    view, shaper = stream_of(user).view(), Shaper(user)

    def shape(row: Row) -> Shape:
        record = view.fetch([row.version])[row.version]
        fields = {"id": record.id, "scope": record.scope, "ended": ending(view, record)}
        if isinstance(record, Message):
            return fields | shaper.shape(record)
        return fields | {"noun": noun(record), "text": wording(record)}

    return Json(page(_taken_out(view, _KINDS[body.group]), body.cursor, shape))


@router.post("/withheld")
@reads("scope")
def list_withheld(user: ShownUser, body: Paged) -> Json:
    shaper = Shaper(user)

    def shape(exchange: Withheld) -> Shape:
        return {
            "id": exchange.id,
            "at": exchange.at,
            "scope": exchange.messages[0].scope,
            "size": len(exchange.messages),
            "messages": list(map(shaper.shape, exchange.messages[:_OF_AN_EXCHANGE])),
        }

    return Json(page(user.withheld()[::-1], body.cursor, shape, _EXCHANGES))


@router.post("/losses")
@reads("scope")
def list_losses(user: NamedUser, body: ForgetRequest) -> Json:
    """What a reader would not expect to lose comes before a conversation's own messages."""
    if body.id is None:
        losses = user.session(body.session).forget(dry_run=True)
    else:
        losses = user.forget(body.id, *body.sources, dry_run=True)
    own = [loss for loss in losses if loss.id == body.id][:1]
    others = [loss for loss in losses if loss not in own]
    others.sort(key=lambda loss: (not loss.pinned, loss.kind in ("message", "summary")))
    counts = Counter(loss.kind for loss in others)
    subject = _loss(own[0]) if own else None
    sources = _sources(stream_of(user).view(), losses) if own and own[0].kind != "message" else []
    about = {"subject": subject, "counts": counts, "sources": sources}
    return Json(page(others, body.cursor, _loss) | about)


def ending(view: View, record: Record) -> Shape | None:
    """How and when this value of a record was taken out. None if it holds."""
    until = next((row.until for row in view.rows([record.id]) if row.version == record.version), 0)
    for event in view.events(after=until - 1, limit=1) if until else ():
        return {"verb": event.kind.partition(".")[2], "at": event.recorded_at}
    return None


def _taken_out(view: View, kinds: tuple[str, ...]) -> list[Row]:
    """A repeat is not listed. It was merged into a statement, and is forgotten with that."""
    ids = {row.id for row in view.closed(after=0) if row.kind in kinds and view.sees(row)}
    latest = {row.id: row for row in view.rows(ids) if row.version <= view.version}
    repeats = view.undone_by(["item.merged", "task.merged"])
    ended = [row for row in latest.values() if row.until and row.until <= view.version]
    listed = (row for row in ended if row.version not in repeats and view.sees(row))
    return sorted(listed, key=lambda row: -(row.until or 0))


def _sources(view: View, losses: list[Loss]) -> list[str]:
    """The messages in sight that these statements came from, in any of their versions."""
    revisions = (each for id in {loss.id for loss in losses} for each in view.revisions(id))
    cited = {id for each in revisions if isinstance(each, Statement) for id in each.sources}
    return sorted({r.id for r in view.rows(cited) if r.kind == Message.kind and view.sees(r)})


def _loss(loss: Loss) -> Shape:
    return vars(loss) | {"text": clipped(loss.text, 300)}
