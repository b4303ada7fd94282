"""Small files in which hooks note what must outlast the resident. They never hold any text."""

import os
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from uuid import uuid4

from pydantic import BaseModel

from corecall.coding.client import hooks_folder
from corecall.handles.owner import stream_of
from corecall.handles.user import User
from corecall.memory.records.values import derived_id

_LONG_AGO = datetime.min.replace(tzinfo=UTC)


def note_file(user: User, kind: str, *about: str) -> Path:
    """A store on a server has no path, but a resident always has its URL in CORECALL_DB."""
    store = stream_of(user).engine.store.database.path or os.environ.get("CORECALL_DB")
    return hooks_folder() / f"{derived_id(kind, str(store), user.id, *about)}.{kind}"


class _Erasure(BaseModel):
    stream: int = 0
    last_event: datetime = _LONG_AGO
    erased_until: datetime = _LONG_AGO


def note_erasure(user: User) -> datetime:
    """Returns the time up to which hooks must store nothing, since the user was erased after it.

    Erasure leaves no trace in the store, and the host's logs still hold all that was erased. It
    shows as a change of the user's stream between one call and the next.
    """
    file, note = note_file(user, "erasure"), _Erasure()
    with suppress(OSError, ValueError):
        note = _Erasure.model_validate_json(file.read_bytes())
    stream = stream_of(user).view().stream
    until = note.erased_until if note.stream in (0, stream) else note.last_event
    note = _Erasure(stream=stream, last_event=datetime.now(UTC), erased_until=until)
    partial = file.with_suffix(f".{uuid4().hex}")  # Another resident may be reading it.
    partial.write_text(note.model_dump_json(), "utf-8")
    partial.replace(file)
    return until
