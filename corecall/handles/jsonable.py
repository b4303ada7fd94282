"""The library's results as JSON, in one shape for the command line and the server."""

import dataclasses
from collections.abc import Mapping
from datetime import date

from pydantic import BaseModel

from corecall.memory.records.base import Message, Record
from corecall.memory.records.tasks import Task


def jsonable(value: object) -> object:
    """Records, dataclasses and times as plain JSON values."""
    if isinstance(value, date):
        return value.isoformat()
    if isinstance(value, BaseModel):
        fields = {name: getattr(value, name) for name in type(value).model_fields}
        fields |= {"kind": value.kind} if isinstance(value, Record) else {}
        fields |= {"role": value.role, "text": value.text} if isinstance(value, Message) else {}
        fields |= {"text": value.text} if isinstance(value, Task) else {}
        return jsonable(fields)
    if dataclasses.is_dataclass(value):
        return {f.name: jsonable(getattr(value, f.name)) for f in dataclasses.fields(value)}
    if isinstance(value, Mapping):
        return {key: jsonable(inner) for key, inner in value.items()}
    return [jsonable(inner) for inner in value] if isinstance(value, list | tuple) else value
