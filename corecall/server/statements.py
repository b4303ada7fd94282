"""The routes for reviewing what capture did: possible statements, threads, what is withheld."""

from typing import Annotated

from fastapi import APIRouter, Query

from corecall.server.callers import NamedUser
from corecall.server.reach import reads, writes
from corecall.server.responses import Json
from corecall.types import Item, Task, Withheld

router = APIRouter()

ItemId = Annotated[str, Query(description="The item's id, or a preference's key.")]


@router.get("/items/possible", response_model=list[Item | Task])
@reads("scope")
def possible(user: NamedUser) -> Json:
    """The statements that capture is unsure of. Confirm one, or delete it to reject it."""
    return Json(user.possible())


@router.post("/items/confirm", status_code=204)
@writes("scope")
def confirm(user: NamedUser, id: ItemId) -> None:
    """Make a possible statement sure, without pinning it."""
    user.confirm(id)


@router.post("/items/unpin", status_code=204)
@writes("scope")
def unpin(user: NamedUser, id: ItemId) -> None:
    """Hand a captured item back to capture."""
    user.unpin(id)


@router.get("/items/thread", response_model=list[Item | Task])
@reads("scope")
def thread(user: NamedUser, id: ItemId) -> Json:
    """All the statements on this one's subject, oldest first, superseded ones too."""
    return Json(user.thread(id))


@router.get("/withheld", response_model=list[Withheld])
@reads("scope")
def withheld(user: NamedUser) -> Json:
    """What the user has asked to have forgotten. Give its id to /restore, or to /forget."""
    return Json(user.withheld())


@router.post("/restore", status_code=204)
@writes("scope")
def restore(user: NamedUser, id: str) -> None:
    """Put back what was withheld, or what a model's `forget` took out."""
    user.restore(id)
