"""An event is an envelope that holds no user text, and a payload that can be erased."""

import json
from dataclasses import dataclass
from datetime import date, datetime

from pydantic import BaseModel

from corecall.errors import StoreError
from corecall.memory.records import values
from corecall.memory.records.base import Item, Knowledge, Message, Note, Record, Tombstone
from corecall.memory.records.runs import RUN_KINDS
from corecall.memory.records.summaries import Summary
from corecall.memory.records.tasks import TASK_PARTS, Task
from corecall.memory.records.withholding import Withholding

_MODELS: list[type[Record]] = [Message, Item, Note, Knowledge, Summary, Tombstone, Task]
_MODELS += [Withholding, *TASK_PARTS, *RUN_KINDS]
KINDS = {model.kind: model for model in _MODELS}


@dataclass(frozen=True, slots=True)
class Event:
    """One change to a stream.

    `kind` is a record's kind and a verb, such as "message.added". `subject` is the record's id.
    With a payload the event writes that record, and without one it removes it. Erasure clears
    both, which leaves an event that changes nothing.
    """

    id: str
    version: int
    kind: str
    actor: str
    at: datetime
    recorded_at: datetime
    subject: str | None
    payload: Record | None


def encode(record: Record) -> str:
    fields = {"v": record.payload_version} | _fields(record)
    return values.dump(fields)


def decode(kind: str, version: int, payload: str) -> Record:
    try:
        fields = json.loads(payload)
        model = KINDS[kind]
        if fields["v"] > model.payload_version:
            raise StoreError(f"Event {version} was written by a newer release. Upgrade Corecall.")
        fields["version"] = version
        return model.model_validate(fields)
    except (KeyError, TypeError, ValueError) as error:
        raise StoreError(f"The payload of event {version} ({kind}) is damaged.") from error


def _fields(model: BaseModel) -> dict[str, object]:
    """Pydantic's own JSON mode would refuse lone surrogates."""
    stored = (name for name, field in type(model).model_fields.items() if not field.exclude)
    held = ((name, getattr(model, name)) for name in stored if name != "version")
    return {name: _plain(value) for name, value in held if value is not None}


def _plain(value: object) -> object:
    if isinstance(value, date):
        return value.isoformat()
    if isinstance(value, BaseModel):
        return _fields(value)
    return [_plain(inner) for inner in value] if isinstance(value, tuple) else value
