"""Corecall's own export: a header line, then one line for each event of a user's log.

It holds the log and not a list of today's records, so it covers every kind of record, with the
earlier values and past states.
"""

import json
import re
from collections.abc import Iterator
from datetime import datetime
from typing import Annotated, Any, Literal, NamedTuple

from pydantic import AwareDatetime, BaseModel, Field, ValidationError

from corecall.errors import InputError, StoreError
from corecall.memory.changes import conversation
from corecall.memory.records import events, values
from corecall.memory.records.base import Message, Record
from corecall.memory.records.events import Event
from corecall.memory.view import View
from corecall.transfer.readers.json_values import Value
from corecall.transfer.readers.reading import BrokenError, Reading, mapping

FORMAT = 1

# JSON allows these raw, but terminals obey them and some programs split lines at them.
_RISKY = re.compile("[\x7f-\x9f\u2028-\u202e\u2066-\u2069]")
_Word = Annotated[str, Field(pattern=r"^[A-Za-z0-9_.]{1,100}$")]


class Header(BaseModel, frozen=True, defer_build=True):
    """`positions` say how far each background job had read the log."""

    corecall: Literal["export"] = "export"
    format: int = FORMAT
    user: str
    events: int
    positions: dict[_Word, Annotated[int, Field(ge=0)]] = {}


class _Envelope(BaseModel, frozen=True, defer_build=True):
    id: _Word
    version: int
    kind: _Word
    actor: Annotated[str, Field(pattern=r"^[^\x00]+$", max_length=values.MAX_NAME)]
    at: AwareDatetime
    recorded_at: AwareDatetime
    subject: _Word | None = None


class Archived(NamedTuple):
    """An event, and the export that it came from."""

    header: Header
    event: Event
    place: str

    @property
    def user(self) -> str:
        return self.header.user


def write(view: View, user: str, positions: dict[str, int]) -> Iterator[str]:
    """The lines of a user's export, as of the view however much is written meanwhile."""
    yield _line(vars(Header(user=user, events=view.version, positions=positions)))
    written = 0
    for event in view.events():
        envelope = {name: getattr(event, name) for name in _Envelope.model_fields}
        times = {"at": event.at.isoformat(), "recorded_at": event.recorded_at.isoformat()}
        record = event.payload and json.loads(events.encode(event.payload))
        yield _line(envelope | times | {"record": record})
        written += 1
    if written < view.version:
        raise StoreError(f"The user {user!r} was erased during the export.")


def _line(fields: dict[str, Any]) -> str:
    return _RISKY.sub(lambda found: f"\\u{ord(found[0]):04x}", values.dump(fields)) + "\n"


def starts_export(value: Value) -> bool:
    return mapping(value.data).get("corecall") == "export"


def read(lines: Iterator[Value], reading: Reading) -> Iterator[Archived]:
    """The events of one export, or of several joined together. The first line is a header."""
    reading.formats.add("Corecall")
    value = next(lines)
    header, version = _header(value), 0
    for value in lines:
        if starts_export(value):
            _check_next(version, header.events + 1, value.place, reading)
            header, version = _header(value), 0
            continue
        try:
            event = _event(value.data)
        except BrokenError as error:
            reading.broken(value.place, error)
            version += 1
            continue
        _check_next(version, event.version, value.place, reading)
        if event.version > version:
            version = event.version
            yield Archived(header, event, value.place)
    _check_next(version, header.events + 1, value.place, reading)


def _check_next(version: int, following: int, place: str, reading: Reading) -> None:
    if following != version + 1:
        problem = f"the export is cut short or out of order after event {version}"
        reading.broken(place, BrokenError(problem, "Export it again"))


def _header(value: Value) -> Header:
    if isinstance(found := value.data.get("format"), int) and found > FORMAT:
        raise InputError(f"{value.place}: this export is from a newer release. Upgrade Corecall.")
    try:
        return Header.model_validate(value.data)
    except ValidationError as error:
        raise InputError(f"{value.place}: {_damaged(error)}. Export it again.") from None


def _event(data: object) -> Event:
    try:
        envelope = _Envelope.model_validate(data)
        record = _record(envelope, mapping(data).get("record"))
        at, recorded_at = values.moment(envelope.at), values.moment(envelope.recorded_at)
    except ValidationError as error:
        raise BrokenError(_damaged(error), "Export it again") from None
    except (InputError, StoreError) as error:
        raise BrokenError(str(error).rstrip("."), "Export it again") from None
    id, version, kind, actor = envelope.id, envelope.version, envelope.kind, envelope.actor
    return Event(id, version, kind, actor, at, recorded_at, envelope.subject, record)


def _record(envelope: _Envelope, fields: object) -> Record | None:
    if fields is None:
        return None
    kind = envelope.kind.partition(".")[0]
    if kind not in events.KINDS:
        raise BrokenError(f"this release has no records of the kind {kind!r}", "Upgrade Corecall")
    try:
        record = events.decode(kind, envelope.version, values.dump(fields))
    except ValueError:
        raise InputError("the record holds a number that JSON does not allow") from None
    times = (value for value in vars(record).values() if isinstance(value, datetime))
    if record.id != envelope.subject or any(time.utcoffset() is None for time in times):
        raise InputError("the record's id or one of its times has been altered")
    if isinstance(record, Message):
        conversation.checked(record.body)
    return record


def _damaged(error: ValidationError) -> str:
    first = error.errors()[0]
    return f"this line is damaged ({'.'.join(map(str, first['loc']))}: {first['msg']})"
