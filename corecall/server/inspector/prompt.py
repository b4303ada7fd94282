"""A prompt, with the words behind each entry of its receipt."""

from collections.abc import Sequence
from functools import partial

from fastapi import APIRouter

from corecall import BudgetError
from corecall.handles.owner import stream_of
from corecall.memory.records.base import Message
from corecall.memory.view import View
from corecall.prompt.receipt import Entry
from corecall.server.inspector.shapes import (
    Paged,
    Shape,
    ShownUser,
    clipped,
    last_known,
    noun,
    page,
    wording,
)
from corecall.server.reach import reads
from corecall.server.responses import Json
from corecall.server.schemas import ContextRequest

router = APIRouter()


class Asking(ContextRequest, Paged):
    """The cursor is a place in each of the receipt's lists."""


@router.post("/prompt")
@reads("scope")
def build_prompt(user: ShownUser, body: Asking) -> Json:
    """A budget that is too small is an ordinary answer here, as the slider passes through them."""
    stream = stream_of(user)
    asked = {name: getattr(body, name) for name in ContextRequest.model_fields}
    in_reach = stream.filtered(None, all_scopes=True)
    if body.explain and not isinstance(last_known(in_reach, body.explain), Message):
        asked["explain"] = None  # It may have been forgotten, and the prompt is still wanted.
    try:
        context = user.context(**asked)
    except BudgetError as error:
        return Json({"budget": error.budget, "needs": error.sizes})
    receipt, view = context.receipt, stream.view()
    shape = partial(_entry, [in_reach, stream.sources(view).world])
    order = {part: place for place, part in enumerate(receipt.tokens)}
    included = sorted(receipt.included, key=lambda entry: order.get(entry.part, len(order)))
    listed = {e.id for e in (*included, *receipt.left_out) if e.id and e.kind == Message.kind}
    worded = {
        "included": page(included, body.cursor, shape),
        "left_out": page(receipt.left_out, body.cursor, shape),
        "unlisted": max(view.count(Message) - len(listed), 0),
        "explained": receipt.explained and shape(receipt.explained),
    }
    return Json(vars(context) | {"receipt": vars(receipt) | worded})


def _entry(views: Sequence[View], entry: Entry) -> Shape:
    """`text` is the passage that was sent, where that was not the whole record."""
    fields = vars(entry) | {"sources": entry.sources[:1], "cited": len(entry.sources)}
    fields["passage"] = entry.passage is not None
    record = next(filter(None, (last_known(view, entry.id or "") for view in views)), None)
    if record is None:  # A summary is not one record, and the incoming question is not stored.
        return fields | {"text": ""} | ({"sources": ()} if entry.id else {})
    text = wording(record) if entry.passage is None else clipped(entry.passage, 5000)
    return fields | {"kind": noun(record), "text": text, "scope": record.scope}
