"""A prompt, with the words behind each entry of its receipt."""

from fastapi import APIRouter

from corecall import BudgetError
from corecall.handles.owner import stream_of
from corecall.memory.records.base import Record
from corecall.prompt.builder import Sources
from corecall.prompt.receipt import Entry
from corecall.server.inspector.shapes import Shape, ShownUser, noun, wording
from corecall.server.reach import reads
from corecall.server.responses import Json
from corecall.server.schemas import ContextRequest

router = APIRouter()


@router.post("/prompt")
@reads("scope")
def build_prompt(user: ShownUser, body: ContextRequest) -> Json:
    """A budget that is too small is an ordinary answer here, as the slider passes through them."""
    try:
        context = user.context(**dict(body))
    except BudgetError as error:
        return Json({"budget": error.budget, "needs": error.sizes})
    receipt, sources = context.receipt, stream_of(user).sources(stream_of(user).view())
    worded = {
        "included": [_entry(sources, entry) for entry in receipt.included],
        "left_out": [_entry(sources, entry) for entry in receipt.left_out],
    }
    return Json(vars(context) | {"receipt": vars(receipt) | worded})


def _entry(sources: Sources, entry: Entry) -> Shape:
    id = entry.id or ""
    record = sources.user.get(Record, id) or sources.world.get(Record, id)
    if record is None:  # A summary is not one record, and the incoming question is not stored.
        return vars(entry) | {"text": "", "sources": entry.sources if entry.id is None else ()}
    return vars(entry) | {"kind": noun(record), "text": wording(record)}
