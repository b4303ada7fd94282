"""The JSON API's routes for the knowledge that users share."""

from typing import Annotated

from fastapi import APIRouter, Query

from corecall.handles import folders
from corecall.handles.folders import Folder, FolderReport
from corecall.handles.owner import stream_of
from corecall.memory.records.base import Knowledge
from corecall.retrieval.hits import Hit
from corecall.server import schemas
from corecall.server.callers import NamedWorld
from corecall.server.reach import reads, writes
from corecall.server.responses import Json
from corecall.server.schemas import Erased, Name

router = APIRouter(prefix="/world", tags=["world"])


@router.get("/entries", response_model=list[Knowledge])
@reads("scope")
def list_entries(
    world: NamedWorld,
    limit: Annotated[int, Query(ge=1, le=1000)] = 100,
    offset: Annotated[int, Query(ge=0, le=2**31)] = 0,
) -> Json:
    """A page of the scope's entries and the unscoped, the least recently updated first."""
    return Json(world.entries()[offset : offset + limit])


@router.get("/entry", response_model=Knowledge)
@reads("scope")
def get_entry(world: NamedWorld, key: Name) -> Json:
    """The scope's entry with this key, or else the unscoped one."""
    return Json(world.get(key))


@router.post("/search", response_model=list[Hit])
@reads("scope")
def search_world(world: NamedWorld, body: schemas.WorldSearch) -> Json:
    """Hits, best first, each with its source and the headings above its best passage."""
    return Json(world.search(**dict(body)))


@router.put("/entry", status_code=204)
@writes("world")
def set_entry(world: NamedWorld, key: Name, body: schemas.EntryText) -> None:
    """Add an entry, or replace the one with its key."""
    world.set(key, body.text, source=body.source)


@router.put("/folder", response_model=FolderReport)
@writes("world")
def set_folder(world: NamedWorld, name: Name, body: schemas.Documents) -> Json:
    """Make the entries "NAME/PATH" equal to these documents: add, update and remove."""
    folder = Folder(name, body.documents)
    return Json(folders.mirror(stream_of(world), folder, source=body.source, dry_run=body.dry_run))


@router.delete("/entry", status_code=204)
@writes("world")
def remove_entry(world: NamedWorld, key: Name) -> None:
    """Remove an entry. It stays in the log."""
    world.remove(key)


@router.post("/forget", response_model=Erased)
@writes("world")
def forget_entry(world: NamedWorld, key: Name) -> Json:
    """Erase an entry and its past values."""
    return Json({"cleared": world.forget(key)})
